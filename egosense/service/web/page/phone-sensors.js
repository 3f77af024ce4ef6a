// The phone's three sensors, each giving messages of the wire format, stamped by `seconds`.

export const seconds = () => performance.now() / 1000;

const QUIET_SECONDS = 1.25;
const REOPEN_SECONDS = 3;
// What the model takes.
const SHORT_SIDE = 224;
const PICTURE_BYTES = 12000;
const RADIANS = Math.PI / 180;
const PROBLEMS = { NotAllowedError: "denied", SecurityError: "denied", NotFoundError: "missing", OverconstrainedError: "missing" };

// `connect` opens the device, and lets go of it when its signal is aborted.
class Sensor {
  #opening = null;
  #failure = null;
  #heardAt = null;
  #openedAt = Infinity;

  // `permission` is its name to the browser, which not every browser knows.
  constructor(uplink, permission) {
    this.uplink = uplink;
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

async function capture(constraints, signal) {
  const stream = await navigator.mediaDevices.getUserMedia(constraints);
  const stop = () => stream.getTracks().forEach((track) => track.stop());
  // It may have been switched off while the browser was asking.
  if (signal.aborted) stop();
  signal.throwIfAborted();
  signal.addEventListener("abort", stop);
  return stream;
}

export class Camera extends Sensor {
  // Called with the cameras' names, which a browser gives only once one is open.
  onOpen = () => {};
  #canvas = document.createElement("canvas");
  #quality = 0.7;
  #takenAt = 0;

  constructor(uplink, video) {
    super(uplink, "camera");
    this.video = video;
  }

  get problem() {
    return super.problem ?? (seconds() - this.#takenAt > QUIET_SECONDS ? "slow" : null);
  }

  async connect(signal) {
    const open = (which) => capture({ video: { ...which, width: 640, height: 480, frameRate: 30 } }, signal);
    const usual = () => open({ facingMode: "environment" });
    // The browser may have forgotten the id of the camera that was chosen.
    const orUsual = (error) => (PROBLEMS[error.name] === "missing" ? usual() : Promise.reject(error));
    const stream = await (localStorage.camera ? open({ deviceId: { exact: localStorage.camera } }).catch(orUsual) : usual());
    const [track] = stream.getTracks();
    let [tick, callback] = [];
    const onFrame = (now, { captureTime }) => {
      callback = this.video.requestVideoFrameCallback(onFrame);
      if (track.muted) return;
      this.heard();
      // Not every browser gives the time of capture, or gives it on this clock.
      const time = (now - captureTime >= 0 && now - captureTime < 500 ? captureTime : now) / 1000;
      const due = Math.floor(time * this.uplink.frameRate);
      if (due === tick || !this.uplink.hasRoomForPicture) return;
      tick = due;
      this.#take(time, signal);
    };
    signal.addEventListener("abort", () => {
      this.video.cancelVideoFrameCallback(callback);
      this.video.srcObject = null;
    });
    this.#takenAt = seconds();
    this.video.srcObject = stream;
    callback = this.video.requestVideoFrameCallback(onFrame);
    await this.video.play();
    const devices = await navigator.mediaDevices.enumerateDevices();
    this.onOpen(devices.filter(({ kind }) => kind === "videoinput"), track.getSettings().deviceId);
  }

  async #take(time, signal) {
    const [{ videoWidth, videoHeight }, canvas] = [this.video, this.#canvas];
    const scale = Math.min(1, SHORT_SIDE / Math.min(videoWidth, videoHeight));
    [canvas.width, canvas.height] = [Math.round(videoWidth * scale), Math.round(videoHeight * scale)];
    const pen = canvas.getContext("2d");
    pen.imageSmoothingQuality = "high";
    pen.drawImage(this.video, 0, 0, canvas.width, canvas.height);
    this.#takenAt = seconds();
    // `toBlob` waits for the page to be idle, which can take Chromium most of a second.
    const text = atob(canvas.toDataURL("image/jpeg", this.#quality).split(",")[1]);
    const data = Uint8Array.from(text, (byte) => byte.charCodeAt(0));
    this.#quality = Math.min(0.85, Math.max(0.3, this.#quality + 0.2 * Math.log(PICTURE_BYTES / data.length)));
    if (!signal.aborted) this.uplink.sendPicture({ type: "video", time, data });
  }
}

export class Microphone extends Sensor {
  #context = null;
  #loaded = null;

  constructor(uplink) {
    super(uplink, "microphone");
  }

  get problem() {
    return super.problem ?? (this.uplink.hasRoomForSound ? null : "slow");
  }

  // iOS lets sound start only from a tap.
  unlock() {
    this.#context ??= new AudioContext();
    this.#loaded ??= this.#context.audioWorklet.addModule("/page/phone-worklet.js");
    this.#loaded.catch(() => (this.#loaded = null));
    this.#context.resume();
  }

  async connect(signal) {
    const raw = { echoCancellation: false, noiseSuppression: false, autoGainControl: false, channelCount: 1 };
    const stream = await capture({ audio: raw }, signal);
    this.unlock();
    await this.#loaded;
    signal.throwIfAborted();
    const [track] = stream.getTracks();
    const source = this.#context.createMediaStreamSource(stream);
    const worklet = new AudioWorkletNode(this.#context, "downsampler", { channelCount: 1, channelCountMode: "explicit" });
    // Samples are counted, and the least delayed of the recent blocks ties the count to the clock.
    const delays = [];
    let count = 0;
    worklet.port.onmessage = ({ data: { samples, rate } }) => {
      const start = count / rate;
      count += samples.length;
      if (delays.push(seconds() - count / rate) > 32) delays.shift();
      if (track.muted || track.readyState === "ended") return;
      this.heard();
      if (!this.uplink.hasRoomForSound) return;
      const time = start + Math.min(...delays) - (track.getSettings().latency ?? 0);
      this.uplink.send({ type: "audio", time, rate, data: new Uint8Array(samples.buffer) });
    };
    // Safari runs only what leads to the speaker. The worklet's output is silence.
    source.connect(worklet).connect(this.#context.destination);
    signal.addEventListener("abort", () => {
      worklet.port.onmessage = null;
      worklet.port.postMessage("close");
      source.disconnect();
      worklet.disconnect();
    });
  }
}

export class Motion extends Sensor {
  silence = "missing";
  #permission = null;

  constructor(uplink) {
    super(uplink, "accelerometer");
  }

  // iOS asks for permission only from a tap.
  unlock() {
    this.#permission = globalThis.DeviceMotionEvent?.requestPermission?.().catch(() => "denied");
  }

  async connect(signal) {
    if ((await this.#permission) === "denied") throw new DOMException("", "NotAllowedError");
    const onMotion = ({ timeStamp, accelerationIncludingGravity: force, rotationRate: turn }) => {
      // A device with no such sensor sends one event, of nulls.
      if (!Number.isFinite(force?.x)) return;
      this.heard();
      // Chromium rounds to 0.1 m/s², so without a trace of dither a still phone would look frozen.
      const accel = [force.x, force.y, force.z].map((value) => value + (Math.random() - 0.5) / 1000);
      const gyro = Number.isFinite(turn?.alpha) ? [turn.alpha, turn.beta, turn.gamma].map((value) => value * RADIANS) : null;
      this.uplink.send({ type: "imu", times: [timeStamp / 1000], accel: [accel], gyro: gyro && [gyro] });
    };
    addEventListener("devicemotion", onMotion, { signal });
  }
}
