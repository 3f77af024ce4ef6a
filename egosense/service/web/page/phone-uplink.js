// Uploads to the service. Sound and motion go in order and are sent again if unanswered. Pictures
// go beside them, and only while those keep up. A network too slow for sound gets motion alone.

import { call, sleep, untilReachable } from "./network.js";
import { seconds } from "./phone-sensors.js";

const UPLOAD_SECONDS = 1 / 8;
const RETRY_SECONDS = 0.3;
const TIMEOUT_SECONDS = 2;
const KEPT_SECONDS = 2;
// The service's own limit, after which it shows the phone as lost.
const SILENT_SECONDS = 1.5;
// A reply is overdue after twice the longest recent gap between replies, and never before this.
const LEAST_OVERDUE_SECONDS = 0.4;
const GAP_HALF_LIFE_SECONDS = 10;
// After two uploads of sound in a row have taken this long, it is left out for a while.
const SLOW_SECONDS = 0.8;
const WITHOUT_SOUND_SECONDS = 30;

export class Uplink {
  // The service's last answer.
  reply = null;
  // A refusal that only the wearer can put right: { status, detail }.
  refusal = null;
  // Switches that the service has not confirmed, by sensor: { on, at }. They outlast a reload.
  switches = JSON.parse(localStorage.switches ?? "{}");
  // As last heard: whether the journal is on (null if not yet known), and the id of the service's run.
  isJournalOn = null;
  runId = null;
  // The Unix time of `seconds`' zero by the computer's clock, and what turns acceleration into ours.
  zero = 0;
  sign = 1;
  #page = crypto.randomUUID().slice(0, 8);
  #waiting = [];
  #next = { video: 0, audio: 0, imu: 0 };
  #pictures = 0;
  #echo = null;
  #longestGap = 0;
  #hasFailed = false;
  #slowUploads = 0;
  #soundAt = 0;
  #calendar = Date.now() / 1000 - seconds();

  // `problems` returns what is wrong with each sensor.
  constructor({ problems, onChange }) {
    Object.assign(this, { problems, onChange });
  }

  get heardAt() {
    return this.#echo?.[1] ?? -Infinity;
  }

  get silentSeconds() {
    return seconds() - this.heardAt;
  }

  // Whether some of what is sensed now is not reaching a run.
  get isAway() {
    return !this.isConnected || !this.reply.recognises || !this.hasRoomForSound;
  }

  get isConnected() {
    return !this.refusal && this.silentSeconds < SILENT_SECONDS;
  }

  // It may be a hiccup or the start of a drop. Either way, the last reply is not the present.
  get isOverdue() {
    return this.#hasFailed || this.silentSeconds > Math.max(LEAST_OVERDUE_SECONDS, 2 * this.#longestGap);
  }

  get frameRate() {
    return this.reply.frame_rate;
  }

  get hasRoomForSound() {
    return seconds() >= this.#soundAt;
  }

  get hasRoomForPicture() {
    const backlog = this.#backlog;
    return this.isConnected && this.hasRoomForSound && this.#pictures < (backlog < 0.4 ? 2 : backlog < 0.7 ? 1 : 0);
  }

  get #backlog() {
    return seconds() - (this.#waiting[0]?.queuedAt ?? Infinity);
  }

  // Live data goes first. Whatever else is to be sent waits for this.
  async untilRoom() {
    while (!this.refusal && this.#backlog >= 0.4) await sleep(1000 * UPLOAD_SECONDS);
  }

  // `seconds` stands still while a phone sleeps, so a page that was hidden asks the calendar.
  followSleep() {
    const calendar = Date.now() / 1000 - seconds();
    if (!document.hidden) this.zero += calendar - this.#calendar;
    this.#calendar = calendar;
  }

  send(message) {
    const last = this.#waiting.findLast((entry) => entry.message.type === message.type);
    const joins = message.type === "imu" && last && !last.wasSent && !last.message.gyro === !message.gyro;
    if (joins && seconds() - last.queuedAt < UPLOAD_SECONDS) {
      for (const field of ["times", "accel", "gyro"]) last.message[field]?.push(...message[field]);
    } else this.#waiting.push({ message: this.#numbered(message), queuedAt: seconds() });
    this.#waiting = this.#waiting.filter(({ queuedAt }) => seconds() - queuedAt < KEPT_SECONDS);
  }

  // Off means that what was still waiting is not sent.
  discard(sensor) {
    this.#waiting = this.#waiting.filter(({ message }) => message.type !== sensor);
  }

  async sendPicture(message) {
    this.#pictures++;
    await this.#post({ messages: [this.#numbered(message)] }).catch(() => {});
    this.#pictures--;
  }

  switch(sensor, on) {
    this.switches[sensor] = { on, at: Date.now() };
    localStorage.switches = JSON.stringify(this.switches);
  }

  // For a page that is about to be frozen.
  reportNow() {
    if (!this.refusal) this.#post({ problems: this.problems(), switches: withAges(this.#datable()) }, { keepalive: true }).catch(() => {});
  }

  // A hidden page is silent, so that a forgotten tab never keeps the phone's place.
  async run() {
    while (this.refusal?.status !== 401) {
      const began = seconds();
      const wentWell = !document.hidden && (await this.#upload().catch(() => this.#reconnect()));
      this.onChange();
      await sleep(1000 * ((wentWell ? UPLOAD_SECONDS : RETRY_SECONDS) - (seconds() - began)));
    }
  }

  // Until a reply has bounded the clocks' offset, an "on" could pass for later than it was.
  #datable() {
    return Object.fromEntries(Object.entries(this.switches).filter(([, { on }]) => !on || this.#echo));
  }

  #reconnect() {
    this.#hasFailed = true;
    return untilReachable();
  }

  async #upload() {
    const [batch, switches] = [[...this.#waiting], this.#datable()];
    for (const entry of batch) entry.wasSent = true;
    const [messages, began] = [batch.map(({ message }) => message), seconds()];
    const response = await this.#post({ messages, problems: this.problems(), switches: withAges(switches) }).finally(() => {
      if (messages.some(({ type }) => type === "audio")) this.#pace(seconds() - began);
    });
    const [answer, { status }] = [await response.json(), response];
    // What is malformed or too large would only be refused again.
    if (response.ok || status === 400 || status === 413) this.#waiting = this.#waiting.filter((entry) => !batch.includes(entry));
    this.refusal = [401, 403, 409].includes(status) ? { status, detail: answer.detail } : null;
    if (!response.ok) return false;
    for (const [sensor, sent] of Object.entries(switches)) {
      if (this.switches[sensor] === sent) delete this.switches[sensor];
      localStorage.switches = JSON.stringify(this.switches);
    }
    // A drop says nothing of the network's usual pace.
    const gap = this.silentSeconds;
    if (gap < SILENT_SECONDS) this.#longestGap = Math.max(gap, this.#longestGap * 0.5 ** (gap / GAP_HALF_LIFE_SECONDS));
    this.#hasFailed = false;
    [this.reply, this.#echo, this.zero, this.sign] = [answer, [answer.now, seconds()], answer.zero, answer.sign];
    [this.isJournalOn, this.runId] = [answer.journal ?? this.isJournalOn, answer.window?.recording ?? null];
    return true;
  }

  #pace(uploadSeconds) {
    this.#slowUploads = uploadSeconds > SLOW_SECONDS ? this.#slowUploads + 1 : 0;
    if (this.#slowUploads < 2) return;
    this.#soundAt = seconds() + WITHOUT_SOUND_SECONDS;
    this.discard("audio");
  }

  #post(fields, options) {
    const body = pack({ sent: seconds(), echo: this.#echo, ...fields });
    const signal = AbortSignal.timeout(1000 * TIMEOUT_SECONDS);
    return call(`phone/upload?page=${this.#page}`, { method: "POST", body, signal, ...options });
  }

  #numbered(message) {
    return { ...message, stream: 0, seq: this.#next[message.type]++ };
  }
}

// The service keeps the later of two choices, and the two ends share no clock.
const withAges = (switches) => Object.fromEntries(Object.entries(switches).map(([sensor, { on, at }]) => [sensor, [on, Math.max(0, Date.now() - at) / 1000]]));

// As much of MessagePack as an upload needs. Text is ASCII, of under 32 characters.
function pack(root) {
  const bytes = [];
  const view = new DataView(new ArrayBuffer(8));
  const put = (mark, setter, size, number) => {
    view[setter](0, number);
    bytes.push(mark, ...new Uint8Array(view.buffer, 0, size));
  };
  (function write(value) {
    if (value === null) bytes.push(0xc0);
    else if (typeof value === "boolean") bytes.push(value ? 0xc3 : 0xc2);
    else if (value === value >>> 0) put(0xce, "setUint32", 4, value);
    else if (typeof value === "number") put(0xcb, "setFloat64", 8, value);
    else if (typeof value === "string") bytes.push(0xa0 + value.length, ...new TextEncoder().encode(value));
    else if (value instanceof Uint8Array) {
      put(0xc6, "setUint32", 4, value.length);
      for (const byte of value) bytes.push(byte);
    } else {
      const isList = Array.isArray(value);
      const items = isList ? value : Object.entries(value);
      put(isList ? 0xdc : 0xde, "setUint16", 2, items.length);
      (isList ? items : items.flat()).forEach(write);
    }
  })(root);
  return Uint8Array.from(bytes);
}
