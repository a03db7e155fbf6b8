/** Returns a setting with the value `current`, which a test can rotate with `set`. */
export function createRotating<T>(current: T) {
  const listeners: ((value: T) => void)[] = [];
  return {
    current,
    onChange: (listener: (value: T) => void) => void listeners.push(listener),
    set(value: T) {
      this.current = value;
      listeners.forEach((listener) => listener(value));
    },
  };
}
