// Keeps what is sensed while the computer is out of reach, and sends it to the journal afterwards.
//
// A trip overlaps the live run at both ends, and the journal counts those seconds once.
//
// live | ------------          ------------ |
// trip |       ======================       |

import { call, sleep } from "./network.js";
import { recordOf, timeOf } from "./phone-kept-format.js";
import { seconds } from "./phone-sensors.js";
import { Storage, joined } from "./phone-storage.js";
import { upload } from "./upload.js";

export const [MOST_HOURS, MOST_BYTES] = [8, 1.2e9];
// A service that is killed loses its last minute. One that goes on needs only two windows' overlap.
const [RECENT_SECONDS, OVERLAP_SECONDS] = [75, 10];
const PIECE_SECONDS = 2;
const RETRY_SECONDS = 60;
const TURN_MILLISECONDS = 500;
const TIMEOUT_MILLISECONDS = 5000;

export class Keeper {
  storage = new Storage();
  // Why no more is kept: "limit", "full" or "unavailable"; or null.
  stoppage = null;
  // While a trip is being sent, how far it has come.
  progress = null;
  // Why the last one was not added.
  failure = "";
  // The Unix time from which a lesson may need what was sensed.
  neededFrom = Infinity;
  // The one being recorded: { id, clock, run, leftAt, awayAt }.
  #trip = null;
  // Messages that are not stored: the last minute's or, on a trip, the last second's.
  #recent = [];
  #triedAt = new Map();

  constructor(uplink) {
    this.uplink = uplink;
    this.storage.load().catch(() => (this.stoppage = "unavailable"));
    // A new token means that the old one was revoked.
    if (localStorage.keptFor !== localStorage.token) this.erase().then(() => (localStorage.keptFor = localStorage.token));
  }

  // Undefined until the wearer has been asked.
  get isAllowed() {
    return localStorage.keeps && localStorage.keeps === "yes";
  }

  set isAllowed(yes) {
    localStorage.keeps = yes ? "yes" : "no";
    // Otherwise a browser may clear it to make room.
    if (yes) navigator.storage?.persist?.();
    else this.erase();
  }

  get isOn() {
    return Boolean(this.isAllowed && this.uplink.isJournalOn);
  }

  get isRecording() {
    return this.isOn && !this.stoppage && Boolean(this.#trip);
  }

  offer(message) {
    if (!this.isOn) return;
    const now = seconds();
    // The uplink adds later readings to a message's lists.
    this.#recent.push(message.type === "imu" ? structuredClone(message) : message);
    if (this.uplink.isAway) {
      const { zero, sign } = this.uplink;
      this.#trip ??= { id: zero + now, clock: { zero, sign }, run: this.uplink.runId, leftAt: zero + this.uplink.heardAt };
      this.#trip.awayAt = now;
    }
    if (!this.#trip) while (now - timeOf(this.#recent[0] ?? { time: now }) > RECENT_SECONDS) this.#recent.shift();
    else if (now - this.#trip.awayAt > OVERLAP_SECONDS) this.endTrip();
    else if (now - timeOf(this.#recent[0]) > PIECE_SECONDS / 2) this.#store();
  }

  // Also when the sensors close.
  endTrip() {
    const trip = this.#trip;
    if (trip) this.#store();
    [this.#trip, this.#recent] = [null, []];
    if (!trip || this.uplink.isAway || trip.run !== this.uplink.runId) return;
    const from = Math.min(trip.leftAt - OVERLAP_SECONDS, this.neededFrom);
    this.storage.erase((piece) => piece.trip === trip.id && piece.end < from).catch(() => {});
  }

  // One sensor's, or everything.
  erase(sensor) {
    const isMeant = (name) => !sensor || name === sensor;
    this.#recent = this.#recent.filter(({ type }) => !isMeant(type));
    return this.storage.erase((piece) => isMeant(piece.sensor)).then(() => (this.stoppage = null), () => {});
  }

  // Whether the journal has still to get some of this span of Unix time.
  holds(since, until) {
    return Boolean(this.#trip) || this.storage.pieces.some(({ start, end }) => start < until && end > since);
  }

  async catchUp() {
    for (;;) {
      await sleep(TURN_MILLISECONDS);
      if (!this.uplink.isConnected || !this.uplink.reply.journal || !this.storage.pieces.length) continue;
      if (!(await this.#forget())) continue;
      const isDue = ({ trip }) => trip !== this.#trip?.id && seconds() - (this.#triedAt.get(trip) ?? -Infinity) > RETRY_SECONDS;
      const { trip } = this.storage.pieces.find(isDue) ?? {};
      if (!trip) continue;
      try {
        await this.#send(trip);
        this.failure = "";
      } catch (error) {
        if (error.name === "AbortError") continue;
        this.#triedAt.set(trip, seconds());
        this.failure = error.message;
      } finally {
        this.progress = null;
      }
    }
  }

  async #send(trip) {
    const file = await this.storage.fileOf(trip);
    if (!file.size) return;
    const [added] = await upload([file], async (progress) => {
      this.progress = progress;
      do await this.uplink.untilRoom();
      while (!(await this.#forget()));
      file.check();
    });
    if (added.outcome === "failed") throw new Error(added.note);
    await this.storage.erase((piece) => piece.trip === trip);
    this.stoppage = null;
  }

  // Deletes what was forgotten at the computer. False if that could not be asked.
  async #forget() {
    const { pieces } = this.storage;
    if (!pieces.length) return true;
    const span = new URLSearchParams({ since: pieces[0].start - 1, until: pieces.at(-1).end + 1 });
    try {
      const response = await call(`phone/forgotten?${span}`, { signal: AbortSignal.timeout(TIMEOUT_MILLISECONDS) });
      const spans = await response.json();
      if (response.ok) await this.storage.erase(({ start, end }) => spans.some(([since, until]) => start <= until && end >= since));
      if (response.ok) return true;
    } catch {
      // It is asked again.
    }
    await sleep(TURN_MILLISECONDS);
    return false;
  }

  #store() {
    const [{ id, clock }, messages, groups] = [this.#trip, this.#recent.splice(0), new Map()];
    const { held } = this.storage;
    if (held.seconds >= 3600 * MOST_HOURS || held.bytes >= MOST_BYTES) this.stoppage = "limit";
    if (this.stoppage === "limit" || this.stoppage === "full") return;
    for (const message of messages) {
      const key = `${message.type} ${Math.floor(timeOf(message) / PIECE_SECONDS)}`;
      groups.set(key, [...(groups.get(key) ?? []), message]);
    }
    const contents = [...groups.values()].map((own) => {
      const content = joined(own.map((message) => recordOf(message, clock)));
      const [start, end] = [own[0], own.at(-1)].map((message) => clock.zero + timeOf(message));
      return [{ trip: id, start, end, sensor: own[0].type, bytes: content.length }, content];
    });
    this.storage.add(contents).then(
      () => this.stoppage === "unavailable" && (this.stoppage = null),
      (error) => (this.stoppage = error?.name === "QuotaExceededError" ? "full" : "unavailable"),
    );
  }
}
