// The calls to the plugin. The types mirror those of the Go package.

/** @typedef {"error" | "warn" | "info" | "debug" | "other"} Level */
/** @typedef {{text: string, colour?: string, mark?: boolean}} Part */
/** @typedef {{key: string, namespace: string, pod: string, container: string, level: Level, parts: Part[], size: number, cut?: boolean}} Line */
/** @typedef {{lines: Line[], more: boolean, oldest: number, notes: string[]}} Page */
/** @typedef {{lines: Line[], notes: string[], error?: string, ended?: boolean}} Batch */
/** @typedef {{name: string, value: string, only?: string, without?: string}} Field */
/** @typedef {{parts: Part[], node: string, fields: Field[], moreFields: number, contextKey: string}} Details */
/** @typedef {Partial<Record<Level, number>>} Bucket */
/** @typedef {{buckets: Bucket[], notes: string[]}} Counts */
/** @typedef {{name: string, lagBytes?: number}} Reader */
/** @typedef {{name: string, bytesPerSecond: number, loud: boolean, diskBytes: number, oldest: number, readers?: Reader[]}} Container */
/**
 * @typedef {object} Pod
 * @property {string} namespace
 * @property {string} name
 * @property {string} uid
 * @property {string} node
 * @property {string} workload
 * @property {string} status
 * @property {string} exit
 * @property {boolean} failed
 * @property {Record<string, string>} [labels]
 * @property {Container[]} containers
 */
/** @typedef {{pods: Pod[], notes: string[]}} Pods */
/** @typedef {{context: string, namespace: string}} Session */
/** @typedef {{names: string[], listed: boolean}} Namespaces */
/** @typedef {Record<string, string>} Params */

// The browser keeps it for this origin, port included, so that a link opened in a new tab works.
export const tokenKey = "sweepd.token";

const ended = "The plugin has ended. Run kubectl sweepd ui again, and this page will go on.";

/** The plugin cannot be reached, or does not know this browser. */
export class Disconnected extends Error {}

/**
 * @param {string} route
 * @param {Params} params
 * @param {RequestInit} options
 */
async function call(route, params, options, token = localStorage.getItem(tokenKey) ?? "") {
  const request = fetch(`/api/${route}?${new URLSearchParams(params)}`, { ...options, headers: { Authorization: `Bearer ${token}` } });
  const response = await request.catch(lost);
  if (response.ok) {
    return response;
  }
  const message = (await response.text()).trim();
  throw response.status === 401 ? new Disconnected(message) : new Error(message);
}

/**
 * @param {unknown} error
 * @returns {never}
 */
function lost(error) {
  throw error instanceof TypeError ? new Disconnected(ended) : error;
}

/**
 * @param {string} route
 * @param {Params} params
 * @param {AbortSignal} [signal]
 */
async function get(route, params, signal) {
  const response = await call(route, params, { signal });
  return response.json().catch(lost);
}

/** @param {string} launchToken */
export async function logIn(launchToken) {
  const response = await call("login", {}, { method: "POST" }, launchToken);
  localStorage.setItem(tokenKey, (await response.json()).token);
}

/** @type {() => Promise<Session>} */
export const session = () => get("session", {});

/** @type {() => Promise<Namespaces>} */
export const namespaces = () => get("namespaces", {});

/** @type {(params: Params, signal: AbortSignal) => Promise<Pods>} */
export const pods = (params, signal) => get("pods", params, signal);

/** @type {(params: Params, signal: AbortSignal) => Promise<Page>} */
export const lines = (params, signal) => get("lines", params, signal);

/** @type {(params: Params, signal: AbortSignal) => Promise<Details>} */
export const line = (params, signal) => get("line", params, signal);

/** @type {(params: Params, signal: AbortSignal) => Promise<Counts>} */
export const counts = (params, signal) => get("counts", params, signal);

/**
 * Returns a path that works once. The browser then writes the file itself, whatever its size.
 * @param {Params} params
 * @returns {Promise<string>}
 */
export async function prepareDownload(params) {
  const response = await call("downloads", params, { method: "POST" });
  return (await response.json()).path;
}

/**
 * Returns when the pods can write no more.
 * @param {Params} params
 * @param {AbortSignal} signal
 * @param {(batch: Batch) => void} take
 */
export async function tail(params, signal, take) {
  const response = await call("tail", params, { signal });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const chunk = await reader?.read().catch(lost);
    if (!chunk || chunk.done) {
      throw new Disconnected(ended);
    }
    const texts = chunk.value.split("\n");
    texts[0] = rest + texts[0];
    rest = texts.pop() ?? "";
    for (const text of texts) {
      signal.throwIfAborted();
      const batch = /** @type {Batch} */ (JSON.parse(text));
      take(batch);
      if (batch.error) {
        throw new Error(batch.error);
      }
      if (batch.ended) {
        return;
      }
    }
  }
}
