// The three canvases. `add` draws what arrived, and returns a reading for the card's foot.

const LEVEL_WIDTH = 10;
const QUIETEST_DB = -80;
const COLUMN_WIDTH = 4;
const TRACE_SECONDS = 6;
const AXIS_COLOURS = { x: "#ff8a80", y: "#5fe0b0", z: "#7fb0ff" };

export class Picture {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
  }

  clear() {
    this.pen.clearRect(0, 0, this.canvas.width, this.canvas.height);
  }

  add({ bitmap }) {
    const { width, height } = this.canvas;
    const scale = Math.min(width / bitmap.width, height / bitmap.height);
    const [across, down] = [scale * bitmap.width, scale * bitmap.height];
    this.clear();
    this.pen.drawImage(bitmap, (width - across) / 2, (height - down) / 2, across, down);
    bitmap.close();
    return "";
  }
}

export class Spectrogram extends Picture {
  add({ level_db: level, columns }) {
    const { pen, canvas } = this;
    const [width, height] = [canvas.width - 2 * LEVEL_WIDTH, canvas.height];
    const shift = columns.length * COLUMN_WIDTH;
    pen.globalCompositeOperation = "copy";
    pen.drawImage(canvas, 0, 0, width, height, -shift, 0, width, height);
    pen.globalCompositeOperation = "source-over";
    columns.forEach((bands, index) => {
      const step = Math.ceil(height / bands.length);
      bands.forEach((loudness, band) => {
        const heat = loudness / 255;
        pen.fillStyle = `hsl(${245 + 165 * heat ** 2} 80% ${5 + 72 * heat ** 1.4}%)`;
        pen.fillRect(width - shift + index * COLUMN_WIDTH, height - (band + 1) * step, COLUMN_WIDTH, step);
      });
    });
    pen.fillStyle = "#c592f5";
    pen.fillRect(canvas.width - LEVEL_WIDTH, height * Math.min(1, level / QUIETEST_DB), LEVEL_WIDTH, height);
    return `${Math.round(level)} dB`;
  }
}

export class Traces extends Picture {
  samples = [];

  clear() {
    super.clear();
    this.samples = [];
  }

  add({ times, accel, gyro }) {
    const end = times.at(-1);
    const fresh = times.map((time, index) => ({ time, accel: accel[index], gyro: gyro?.[index] }));
    this.samples = [...this.samples, ...fresh].filter(({ time }) => time > end - TRACE_SECONDS && time <= end);
    super.clear();
    const height = this.canvas.height / (gyro ? 2 : 1);
    this.plot("accel", "Acceleration", { top: 0, height, least: 14 });
    if (gyro) this.plot("gyro", "Rotation", { top: height, height, least: 1 });
    Object.entries(AXIS_COLOURS).forEach(([axis, colour], index) => {
      this.pen.fillStyle = colour;
      this.pen.fillText(axis, this.canvas.width - 60 + 18 * index, 20);
    });
    return `${Math.hypot(...accel.at(-1)).toFixed(1)} m/s²`;
  }

  plot(field, title, { top, height, least }) {
    const { pen, canvas } = this;
    const samples = this.samples.filter((sample) => sample[field]);
    const reach = Math.max(least, ...samples.flatMap((sample) => sample[field].map(Math.abs)));
    const end = samples.at(-1).time;
    pen.lineWidth = 2;
    pen.lineJoin = "round";
    Object.values(AXIS_COLOURS).forEach((colour, axis) => {
      pen.strokeStyle = colour;
      pen.beginPath();
      for (const sample of samples) {
        const x = canvas.width * (1 - (end - sample.time) / TRACE_SECONDS);
        pen.lineTo(x, top + height * (0.6 - (0.36 * sample[field][axis]) / reach));
      }
      pen.stroke();
    });
    pen.font = "14px Inter, system-ui, sans-serif";
    pen.fillStyle = "#98a3b3";
    pen.fillText(title, 10, top + 20);
  }
}
