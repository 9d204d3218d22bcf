// The caller's key, shared by the explorer and GraphiQL.

const ITEM = "isotherm:key";

export const storedKey = () => sessionStorage.getItem(ITEM) ?? localStorage.getItem(ITEM);

/** Keeps the key for this tab or, if `lasting`, on this device. */
export function storeKey(key, lasting = false) {
  forgetKey();
  (lasting ? localStorage : sessionStorage).setItem(ITEM, key);
}

export function forgetKey() {
  sessionStorage.removeItem(ITEM);
  localStorage.removeItem(ITEM);
}

/** Signs this tab in from `#key=SECRET`, and takes the key out of the address and the history. */
export function takeKeyFromAddress() {
  const fields = location.hash.slice(1).split("&");
  const field = fields.find((text) => text.startsWith("key="));
  if (!field) return false;
  const rest = fields.filter((text) => text !== field).join("&");
  history.replaceState(null, "", location.pathname + location.search + (rest && `#${rest}`));
  // In a key, "+" is itself and not a space.
  sessionStorage.setItem(ITEM, new URLSearchParams(field.replaceAll("+", "%2B")).get("key"));
  return true;
}

export const authorization = (key = storedKey()) => (key ? { Authorization: `Bearer ${key}` } : {});

// Relative to this file, so that the pages also work under a proxy's path prefix.
export const endpoint = new URL("../graphql", import.meta.url).href;
export const socketEndpoint = endpoint.replace(/^http/, "ws");
