// What waits on the phone, in IndexedDB. A piece is about a second of one sensor, and a trip is
// the pieces of one unbroken time away. The keys say all but the content, so a reload reads none.

const keyOf = ({ trip, start, end, sensor, bytes }) => [trip, start, end, sensor, bytes];
const pieceOf = ([trip, start, end, sensor, bytes]) => ({ trip, start, end, sensor, bytes });

export class Storage {
  // In the order of their keys, with Unix times.
  pieces = [];
  // The seconds from each trip's start to its end, and the bytes, in all.
  held = { seconds: 0, bytes: 0 };
  #database = null;
  #queue = Promise.resolve();

  // Another tab may have changed it.
  load() {
    return this.#inTurn(async () => this.#list((await this.#transact("readonly", (store) => store.getAllKeys())).map(pieceOf)));
  }

  // `contents` is a list of [piece, bytes]. All are stored, or none.
  add(contents) {
    return this.#inTurn(async () => {
      await this.#transact("readwrite", (store) => contents.forEach(([piece, bytes]) => store.put(bytes, keyOf(piece))));
      this.#list([...this.pieces, ...contents.map(([piece]) => piece).sort((a, b) => indexedDB.cmp(keyOf(a), keyOf(b)))]);
    });
  }

  erase(isUnwanted) {
    return this.#inTurn(async () => {
      const unwanted = this.pieces.filter(isUnwanted);
      if (!unwanted.length) return;
      await this.#transact("readwrite", (store) => unwanted.forEach((piece) => store.delete(keyOf(piece))));
      this.#list(this.pieces.filter((piece) => !isUnwanted(piece)));
    });
  }

  // A trip as a file to upload. Reading it fails once a piece of it has been erased.
  async fileOf(trip) {
    await this.load();
    const own = this.pieces.filter((piece) => piece.trip === trip);
    let size = 0;
    const offsets = own.map(({ bytes }) => (size += bytes) - bytes);
    const check = () => {
      if (this.pieces.filter((piece) => piece.trip === trip).length !== own.length) throw new DOMException("", "AbortError");
    };
    const read = async (from, to) => {
      const [first, last] = [from, to - 1].map((at) => offsets.findLastIndex((offset) => offset <= at));
      const range = IDBKeyRange.bound(keyOf(own[first]), keyOf(own[last]));
      const contents = await this.#inTurn(() => this.#transact("readonly", (store) => store.getAll(range)));
      if (contents.length !== last + 1 - first) throw new DOMException("", "AbortError");
      return joined(contents).subarray(from - offsets[first], to - offsets[first]);
    };
    return { name: "phone.kept", size, modified: Math.floor(trip), read, check };
  }

  #list(pieces) {
    const spans = new Map();
    for (const { trip, start, end } of pieces) spans.set(trip, [spans.get(trip)?.[0] ?? start, end]);
    const seconds = [...spans.values()].reduce((sum, [start, end]) => sum + end - start, 0);
    [this.pieces, this.held] = [pieces, { seconds, bytes: pieces.reduce((sum, { bytes }) => sum + bytes, 0) }];
  }

  #inTurn(work) {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }

  async #transact(mode, work) {
    try {
      this.#database ??= await open();
      const transaction = this.#database.transaction("pieces", mode);
      const request = work(transaction.objectStore("pieces"));
      return await new Promise((resolve, reject) => {
        transaction.oncomplete = () => resolve(request?.result);
        transaction.onabort = () => reject(transaction.error);
      });
    } catch (error) {
      // Safari can lose the connection while the page is in the background.
      this.#database?.close();
      this.#database = null;
      throw error;
    }
  }
}

function open() {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open("kept");
    request.onupgradeneeded = () => request.result.createObjectStore("pieces");
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

export function joined(parts) {
  const whole = new Uint8Array(parts.reduce((sum, { length }) => sum + length, 0));
  parts.reduce((at, part) => (whole.set(part, at), at + part.length), 0);
  return whole;
}
