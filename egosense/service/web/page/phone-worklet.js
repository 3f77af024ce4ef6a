// The microphone at 16 kHz in 16 bits. It is resampled here, since Firefox will not connect a
// microphone to an AudioContext of another rate.

const RATE = 16000;
const BLOCK = 512;
// A Hann-windowed sinc, tabulated: it reaches this many output samples to each side.
const [REACH, STEPS, CUTOFF] = [12, 256, 0.94];
const KERNEL = Float32Array.from({ length: REACH * STEPS + 1 }, (_, index) => {
  const x = (Math.PI * index) / STEPS;
  return (index ? Math.sin(CUTOFF * x) / x : CUTOFF) * Math.cos(x / (2 * REACH)) ** 2;
});

registerProcessor(
  "downsampler",
  class extends AudioWorkletProcessor {
    step = sampleRate / RATE;
    // Input samples in one of the kernel's. A headset's rate can be below ours.
    width = Math.max(1, this.step);
    reach = REACH * this.width;
    held = [];
    position = this.reach;
    block = [];

    process([[input]]) {
      if (input) this.held.push(...input);
      for (; this.position + this.reach < this.held.length; this.position += this.step) {
        if (this.block.push(this.sample()) < BLOCK) continue;
        this.port.postMessage({ samples: Int16Array.from(this.block), rate: RATE });
        this.block = [];
      }
      this.position -= this.held.splice(0, Math.floor(this.position - this.reach)).length;
      return true;
    }

    sample() {
      const { held, position, reach, width } = this;
      let sum = 0;
      for (let at = Math.max(0, Math.ceil(position - reach)); at <= position + reach; at++) {
        sum += held[at] * KERNEL[Math.round((Math.abs(at - position) / width) * STEPS)];
      }
      return Math.max(-32768, Math.min(32767, Math.round((32768 * sum) / width)));
    }
  },
);
