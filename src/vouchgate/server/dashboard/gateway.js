// Calls to the gateway.

// Under the page's own path, which may be a proxy's prefix, with or without its last slash.
const API = `${location.origin}${location.pathname.replace(/\/$/, "")}/v1/`;
const KEY = "vouchgate-key";
const READ_MS = 30_000;

class Refused extends Error {}

async function call(path, options = {}) {
  const key = sessionStorage.getItem(KEY);
  const headers = { ...options.headers, ...(key && { "x-vouchgate-key": key }) };
  const response = await fetch(API + path, { ...options, headers }).catch(() => {
    throw new Error("The gateway does not answer.");
  });
  if (response.ok) return response;
  const id = response.headers.get("x-vouchgate-id"); // with one, a 401 is a model server's
  if (response.status === 401 && !id) throw new Refused(key ? "The gateway does not know that key." : "");
  const body = await response.json().catch(() => null);
  throw Object.assign(new Error(body?.error?.message ?? `The gateway answered ${response.status}.`), { id });
}

const get = (path) => call(path, { signal: AbortSignal.timeout(READ_MS) });

const getJson = async (path) => (await get(path)).json();

const send = (method, path, body = {}) =>
  call(path, { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
