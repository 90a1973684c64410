// Finds who has entered and left each square view. Colyseus leaves this to the game.

const REACH = 2; // cells to a view's half-width

export class Grid {
  constructor(capacity, side, radius) {
    this.radius = radius;
    this.cellSize = radius / REACH;
    this.columns = Math.floor(side / this.cellSize) + 1;
    // The points are sorted by cell on each update, so a row of cells is one run of these arrays.
    this.starts = new Int32Array(this.columns ** 2 + 1);
    this.numbers = new Int32Array(capacity);
    this.xs = new Float64Array(capacity);
    this.ys = new Float64Array(capacity);
    this.seen = Array.from({ length: capacity }, () => []);
    this.marks = new Int32Array(capacity);
    this.mark = 0;
  }

  column(coordinate) {
    return Math.min(Math.max(Math.floor(coordinate / this.cellSize), 0), this.columns - 1);
  }

  sort(points) {
    const { starts, numbers, xs, ys, columns } = this;
    const cells = points.map(({ x, y }) => this.column(y) * columns + this.column(x));
    starts.fill(0);
    for (const cell of cells) starts[cell]++;
    for (let cell = 1; cell < starts.length; cell++) starts[cell] += starts[cell - 1];
    points.forEach(({ x, y }, number) => {
      const at = --starts[cells[number]];
      numbers[at] = number;
      xs[at] = x;
      ys[at] = y;
    });
  }

  /** Calls `enter` and `leave` with the indexes, in `points`, of a watcher and of another. */
  update(points, enter, leave) {
    this.sort(points);
    const { starts, numbers, xs, ys, columns, marks, radius } = this;
    for (let own = 0; own < points.length; own++) {
      const [watcher, x, y] = [numbers[own], xs[own], ys[own]];
      const seen = this.seen[watcher];
      const before = ++this.mark;
      const now = ++this.mark;
      for (const other of seen) marks[other] = before;

      const [left, right] = [this.column(x - radius), this.column(x + radius)];
      for (let row = this.column(y - radius), last = this.column(y + radius); row <= last; row++) {
        const end = starts[row * columns + right + 1];
        for (let at = starts[row * columns + left]; at < end; at++) {
          if (Math.abs(xs[at] - x) > radius || Math.abs(ys[at] - y) > radius) continue;
          if (at === own) continue;
          const other = numbers[at];
          if (marks[other] !== before) {
            seen.push(other);
            enter(watcher, other);
          }
          marks[other] = now;
        }
      }

      for (let i = seen.length - 1; i >= 0; i--) {
        if (marks[seen[i]] === now) continue;
        leave(watcher, seen[i]);
        seen[i] = seen.at(-1);
        seen.pop();
      }
    }
  }
}
