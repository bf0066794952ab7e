/** Any failure of a model. The others derive from it. */
export class ModelError extends Error {
  name = "ModelError";
}

/** An argument is wrong: an input's name, type or shape, an index among its values, or an option. */
export class InputError extends ModelError {
  name = "InputError";
}

/** The run needs more memory than the model's limit. */
export class LimitError extends ModelError {
  name = "LimitError";
}

/** The model or stream has been closed. */
export class ClosedError extends ModelError {
  name = "ClosedError";
}
