// Keeps the player's camera on what the screen shows, once the user has panned or zoomed.
//
// The world decides whether a client may move its camera, and cuts it down to its limits. So the
// viewer only asks, and draws the camera that is in effect.

const asList = (camera) => camera && [camera.x, camera.y, camera.halfWidth, camera.halfDepth];
const isSame = (one, other) => one?.every((number, at) => Math.abs(number - other?.[at]) < 0.01);

export class CameraSteering {
  #client;
  /** The last request, or null while the camera is the game's. */
  #asked = null;
  /** The camera that the game gave, to which a reset goes back. */
  #given = null;

  constructor(client) {
    this.#client = client;
  }

  /** The bounds of the camera that the game gave, or null. */
  get home() {
    const camera = this.#asked ? this.#given : asList(this.#client.camera);
    if (!camera || !(camera[2] > 0 && camera[3] > 0)) return null;
    const [x, y, halfWidth, halfDepth] = camera;
    return [x - halfWidth, y - halfDepth, x + halfWidth, y + halfDepth];
  }

  /** A change of map clears the camera. */
  forgetMap() {
    this.#asked = null;
  }

  /** Call it a few times a second, and no more: the world applies a camera once it is at rest. */
  update(viewport) {
    const { camera, me, ending } = this.#client;
    if (ending) return;
    if (viewport.isAdjusted && (camera || !viewport.following)) {
      if (!this.#asked) this.#given = asList(camera);
      const { x, y, width, height, scale } = viewport;
      this.#ask([x, y, width / scale / 2, height / scale / 2]);
    } else if (this.#asked && !viewport.isAdjusted) {
      // A client cannot clear its camera, but can make it empty.
      this.#ask(this.#given ?? [...me.position, 0, 0]);
      if (!this.#given || !camera || isSame(this.#given, asList(camera))) this.#asked = null;
    }
  }

  #ask(camera) {
    if (isSame(camera, this.#asked)) return;
    this.#asked = camera;
    this.#client.moveCamera(...camera);
  }
}
