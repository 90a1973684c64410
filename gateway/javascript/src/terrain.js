// The part of a terrain that a client has been sent.

/** The side of a block, in cells. */
const BLOCK = 32;

/** It never changes: a frame that brings more makes a new one. */
export class KnownTerrain {
  /** By `${column} ${row}`: the column, the row and the bits. */
  #blocks = new Map();

  constructor([cell, bounds, [column0, row0, column1, row1], blocks], tick, earlier) {
    const [x0, y0, x1, y1] = bounds;
    const xAt = (column) => Math.min(x0 + column * BLOCK * cell, x1);
    const yAt = (row) => Math.min(y0 + row * BLOCK * cell, y1);
    this.cell = cell;
    this.bounds = bounds;
    this.known = [xAt(column0), yAt(row0), xAt(column1), yAt(row1)];
    this.changedAt = tick;
    for (const [column, row, bits] of [...(earlier?.#blocks.values() ?? []), ...blocks]) {
      if (column < column0 || column >= column1 || row < row0 || row >= row1) continue;
      this.#blocks.set(`${column} ${row}`, [column, row, Uint8Array.from(bits)]);
    }
  }

  isFree(x, y) {
    const [x0, y0, x1, y1] = this.bounds;
    if (!(x0 <= x && x < x1 && y0 <= y && y < y1)) return false;
    return this.isCellFree(Math.floor((x - x0) / this.cell), Math.floor((y - y0) / this.cell));
  }

  isCellFree(column, row) {
    const [x0, y0, x1, y1] = this.bounds;
    const [columns, rows] = [Math.round((x1 - x0) / this.cell), Math.round((y1 - y0) / this.cell)];
    if (!(0 <= column && column < columns && 0 <= row && row < rows)) return false;
    const block = this.#blocks.get(`${Math.floor(column / BLOCK)} ${Math.floor(row / BLOCK)}`);
    if (!block) return null;
    const place = (row % BLOCK) * BLOCK + (column % BLOCK);
    return !(block[2][place >> 3] & (0x80 >> (place & 7)));
  }
}
