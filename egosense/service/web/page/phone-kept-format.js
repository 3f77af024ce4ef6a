// A sensor's message as a record of the file that sensors/phone/kept.py reads.

const KINDS = { video: 0, audio: 1, imu: 2 };
const HEADER_BYTES = 13;

// `zero` is the Unix time of the page's second 0, and `sign` turns its acceleration into ours.
export function recordOf(message, { zero, sign }) {
  const [numbers, rest] = contentOf(message, sign);
  const record = new Uint8Array(HEADER_BYTES + 4 * numbers.length + rest.length);
  const view = new DataView(record.buffer);
  view.setUint8(0, KINDS[message.type]);
  view.setFloat64(1, zero + timeOf(message), true);
  view.setUint32(9, record.length - HEADER_BYTES, true);
  numbers.forEach((number, index) => view.setFloat32(HEADER_BYTES + 4 * index, number, true));
  record.set(rest, record.length - rest.length);
  return record;
}

export const timeOf = (message) => message.time ?? message.times[0];

function contentOf({ type, data, aspect, accel, gyro }, sign) {
  if (type === "video") return [[aspect], data];
  if (type === "imu") return [[...accel[0].map((value) => sign * value), ...(gyro?.[0] ?? [NaN, NaN, NaN])], []];
  // Eight bits, scaled to each block's peak, so that a quiet room loses nothing.
  const samples = new Int16Array(data.buffer);
  const step = Math.max(1, samples.reduce((peak, sample) => Math.max(peak, Math.abs(sample)), 0) / 127);
  return [[step / 32768], Int8Array.from(samples, (sample) => Math.round(sample / step))];
}
