// The phone's three sensors, each giving messages of the wire format, stamped by `seconds`.

export const seconds = () => performance.now() / 1000;

const QUIET_SECONDS = 1.25;
const REOPEN_SECONDS = 3;
// What the model takes.
const SHORT_SIDE = 224;
// One that is only kept is squeezed to the model's square, and to under half the bytes.
const [PICTURE_BYTES, KEPT_PICTURE_BYTES] = [12000, 5200];
// A picture turns once gravity is this near to another edge, in quarter turns, and has this much pull there.
const [TURNING_QUARTERS, LEAST_PULL] = [0.35, 5];
const GRAVITY_SECONDS = 1;
const RADIANS = Math.PI / 180;
const PROBLEMS = { NotAllowedError: "denied", SecurityError: "denied", NotFoundError: "missing", OverconstrainedError: "missing" };

// `connect` opens the device, and lets go of it when its signal is aborted.
class Sensor {
  #opening = null;
  #failure = null;
  #heardAt = null;
  #openedAt = Infinity;

  // `permission` is its name to the browser, which not every browser knows.
  constructor({ uplink, keeper }, permission) {
    Object.assign(this, { uplink, keeper, permission });
    const watch = (status) => (status.onchange = () => this.#failure === "denied" && status.state !== "denied" && this.close());
    navigator.permissions?.query({ name: permission }).then(watch, () => {});
  }

  // Why it gives nothing, in the driver's words; or null.
  get problem() {
    if (this.#failure) return this.#failure;
    if (this.#heardAt === null) return seconds() - this.#openedAt > REOPEN_SECONDS ? this.silence : "opening";
    return seconds() - this.#heardAt > QUIET_SECONDS ? "interrupted" : null;
  }

  silence = "interrupted";
  // Called with the devices of its kind and the id of the one in use, which a browser gives only once one is open.
  onOpen = () => {};

  heard() {
    this.#heardAt = seconds();
    this.#failure = null;
  }

  // A refused permission is asked for again only once it changes, or the sensor has been off.
  keepOpen() {
    const quiet = seconds() - Math.max(this.#heardAt ?? 0, this.#openedAt);
    if (!this.#opening) this.#open();
    else if (this.problem === "interrupted" && quiet > REOPEN_SECONDS) {
      this.close();
      this.#failure = "interrupted";
      this.#open();
    }
  }

  close() {
    this.#opening?.abort();
    this.#opening = this.#failure = this.#heardAt = null;
    this.#openedAt = Infinity;
  }

  // The device that the wearer chose, unless the browser has forgotten its id.
  async capture(kind, wanted, usual, signal) {
    const open = (which) => navigator.mediaDevices.getUserMedia({ [kind]: { ...wanted, ...which } });
    const orUsual = (error) => (PROBLEMS[error.name] === "missing" ? open(usual) : Promise.reject(error));
    const chosen = localStorage[this.permission];
    const stream = await (chosen ? open({ deviceId: { exact: chosen } }).catch(orUsual) : open(usual));
    const [track] = stream.getTracks();
    // It may have been switched off while the browser was asking.
    if (signal.aborted) track.stop();
    signal.throwIfAborted();
    signal.addEventListener("abort", () => track.stop());
    const ofKind = (devices) => devices.filter((device) => device.kind === `${kind}input`);
    navigator.mediaDevices.enumerateDevices().then((devices) => this.onOpen(ofKind(devices), track.getSettings().deviceId));
    return stream;
  }

  async #open() {
    const { signal } = (this.#opening = new AbortController());
    try {
      await this.connect(signal);
    } catch (error) {
      if (!signal.aborted) this.#failure = PROBLEMS[error.name] ?? "interrupted";
    }
    if (!signal.aborted) this.#openedAt = seconds();
  }
}

export class Camera extends Sensor {
  #canvas = document.createElement("canvas");
  #qualities = { [PICTURE_BYTES]: 0.7, [KEPT_PICTURE_BYTES]: 0.4 };
  #sentAt = 0;

  constructor(outlets, video, motion) {
    super(outlets, "camera");
    Object.assign(this, { video, motion });
  }

  get problem() {
    return super.problem ?? (seconds() - this.#sentAt > QUIET_SECONDS ? "slow" : null);
  }

  async connect(signal) {
    const stream = await this.capture("video", { width: 640, height: 480, frameRate: 30 }, { facingMode: "environment" }, signal);
    const [track] = stream.getTracks();
    let [tick, callback] = [];
    const onFrame = (now, { captureTime }) => {
      callback = this.video.requestVideoFrameCallback(onFrame);
      if (track.muted) return;
      this.heard();
      // Not every browser gives the time of capture, or gives it on this clock.
      const time = (now - captureTime >= 0 && now - captureTime < 500 ? captureTime : now) / 1000;
      const due = Math.floor(time * this.uplink.frameRate);
      if (due === tick || !(this.uplink.hasRoomForPicture || this.keeper.isOn)) return;
      tick = due;
      this.#take(time, this.#turnOf(track));
    };
    signal.addEventListener("abort", () => {
      this.video.cancelVideoFrameCallback(callback);
      this.video.srcObject = null;
    });
    this.#sentAt = seconds();
    this.video.srcObject = stream;
    callback = this.video.requestVideoFrameCallback(onFrame);
    await this.video.play();
  }

  // Frames follow the screen, which may be locked upright. This is the clockwise quarter turns that they lack.
  #turnOf(track) {
    const { upAt } = this.motion;
    const facing = { environment: -1, user: 1 }[track.getSettings().facingMode];
    const screenAt = (globalThis.orientation ?? screen.orientation?.angle ?? 0) / 90;
    return facing && upAt !== null ? facing * (upAt - screenAt) : 0;
  }

  #take(time, turn) {
    const [{ videoWidth, videoHeight }, canvas, isLive] = [this.video, this.#canvas, this.uplink.hasRoomForPicture];
    const scale = Math.min(1, SHORT_SIDE / Math.min(videoWidth, videoHeight));
    const [width, height] = [videoWidth, videoHeight].map((side) => (isLive ? Math.round(side * scale) : SHORT_SIDE));
    [canvas.width, canvas.height] = turn % 2 ? [height, width] : [width, height];
    const pen = canvas.getContext("2d");
    pen.imageSmoothingQuality = "high";
    pen.translate(canvas.width / 2, canvas.height / 2);
    pen.rotate(90 * turn * RADIANS);
    pen.drawImage(this.video, -width / 2, -height / 2, width, height);
    const bytes = isLive ? PICTURE_BYTES : KEPT_PICTURE_BYTES;
    // `toBlob` waits for the page to be idle, which can take Chromium most of a second.
    const text = atob(canvas.toDataURL("image/jpeg", this.#qualities[bytes]).split(",")[1]);
    const data = Uint8Array.from(text, (byte) => byte.charCodeAt(0));
    this.#qualities[bytes] = Math.min(0.85, Math.max(0.1, this.#qualities[bytes] + 0.2 * Math.log(bytes / data.length)));
    this.keeper.offer({ type: "video", time, data, aspect: (videoWidth / videoHeight) ** (turn % 2 ? -1 : 1) });
    if (!isLive) return;
    this.#sentAt = seconds();
    this.uplink.sendPicture({ type: "video", time, data });
  }
}

export class Microphone extends Sensor {
  #context = null;
  #script = null;

  constructor(outlets) {
    super(outlets, "microphone");
    this.#fetchScript().catch(() => {});
  }

  get problem() {
    return super.problem ?? (this.uplink.hasRoomForSound ? null : "slow");
  }

  // iOS lets sound start only from a tap.
  unlock() {
    this.#context ??= new AudioContext();
    this.#context.resume().catch(() => {});
  }

  // It is held, since each new context needs it, also while the computer is out of reach.
  async #fetchScript() {
    return (this.#script ??= URL.createObjectURL(await (await fetch("/page/phone-worklet.js")).blob()));
  }

  async connect(signal) {
    const raw = { echoCancellation: false, noiseSuppression: false, autoGainControl: false, channelCount: 1 };
    const stream = await this.capture("audio", raw, {}, signal);
    this.unlock();
    const context = this.#context;
    // After a lock or a call, an iPhone's context can stay interrupted or frozen. Only a new one helps.
    signal.addEventListener("abort", () => {
      this.#context = null;
      context.close();
    });
    await context.audioWorklet.addModule(await this.#fetchScript());
    signal.throwIfAborted();
    const [track] = stream.getTracks();
    const source = context.createMediaStreamSource(stream);
    const worklet = new AudioWorkletNode(context, "downsampler", { channelCount: 1, channelCountMode: "explicit" });
    // Samples are counted, and the least delayed of the recent blocks ties the count to the clock.
    const delays = [];
    let count = 0;
    worklet.port.onmessage = ({ data: { samples, rate } }) => {
      const start = count / rate;
      count += samples.length;
      if (delays.push(seconds() - count / rate) > 32) delays.shift();
      if (track.muted || track.readyState === "ended") return;
      this.heard();
      const time = start + Math.min(...delays) - (track.getSettings().latency ?? 0);
      const message = { type: "audio", time, rate, data: new Uint8Array(samples.buffer) };
      this.keeper.offer(message);
      if (this.uplink.hasRoomForSound) this.uplink.send(message);
    };
    // Safari runs only what leads to the speaker. The worklet's output is silence.
    source.connect(worklet).connect(context.destination);
    signal.addEventListener("abort", () => (worklet.port.onmessage = null));
  }
}

export class Motion extends Sensor {
  silence = "missing";
  // Which edge of the phone is up, in clockwise quarter turns from its top; or null.
  upAt = null;
  #answer = null;
  #gravity = { x: 0, y: 0, time: -Infinity };

  constructor(outlets) {
    super(outlets, "accelerometer");
  }

  // iOS asks for permission only from a tap.
  unlock() {
    this.#answer = globalThis.DeviceMotionEvent?.requestPermission?.().catch(() => "denied");
  }

  async connect(signal) {
    if ((await this.#answer) === "denied") throw new DOMException("", "NotAllowedError");
    const onMotion = ({ timeStamp, accelerationIncludingGravity: force, rotationRate: turn }) => {
      // A device with no such sensor sends one event, of nulls.
      if (!Number.isFinite(force?.x)) return;
      this.heard();
      // Chromium rounds to 0.1 m/s², so without a trace of dither a still phone would look frozen.
      const accel = [force.x, force.y, force.z].map((value) => value + (Math.random() - 0.5) / 1000);
      const gyro = Number.isFinite(turn?.alpha) ? [turn.alpha, turn.beta, turn.gamma].map((value) => value * RADIANS) : null;
      const message = { type: "imu", times: [timeStamp / 1000], accel: [accel], gyro: gyro && [gyro] };
      this.keeper.offer(message);
      this.uplink.send(message);
      this.#followGravity(accel.map((value) => this.uplink.sign * value), timeStamp / 1000);
    };
    addEventListener("devicemotion", onMotion, { signal });
    signal.addEventListener("abort", () => (this.upAt = null));
  }

  #followGravity(accel, time) {
    const share = 1 - Math.exp((this.#gravity.time - time) / GRAVITY_SECONDS);
    const [x, y] = [this.#gravity.x, this.#gravity.y].map((old, axis) => old + share * (accel[axis] - old));
    this.#gravity = { x, y, time };
    const quarters = Math.atan2(x, y) / (90 * RADIANS);
    if (Math.hypot(x, y) > LEAST_PULL && Math.abs(quarters - Math.round(quarters)) < TURNING_QUARTERS) this.upAt = Math.round(quarters);
  }
}
