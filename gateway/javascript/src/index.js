// The public names of the client. worldshard.d.ts declares their types.

export { connect } from "./client.js";
export {
  ClientError,
  CommandError,
  Disconnected,
  Expired,
  LoginRefused,
  OutcomeUnknown,
  Replaced,
  Unreachable,
} from "./errors.js";
export { DotFlag, inspect } from "./inspector.js";
export { msgpack } from "./msgpack.js";
