// What a tab keeps through a reload.
export function remembered(name, otherwise) {
  let value = JSON.parse(sessionStorage.getItem(name)) ?? otherwise;
  return {
    get: () => value,
    set(latest) {
      value = latest;
      try {
        sessionStorage.setItem(name, JSON.stringify(value));
      } catch {
        sessionStorage.removeItem(name); // it is too large, and an older value must not come back
      }
    },
  };
}
