// Calls to the HTTP API. A read waits out a restart of the service; a write reports its failure.

export class ApiError extends Error {
  constructor(status, problem) {
    super(problem.detail ?? `The service answered ${status}.`);
    this.status = status;
    this.errors = problem.errors ?? [];
  }
}

export const keysAreOn = "keys" in document.body.dataset;

/** Whether the visitor's key may change anything. A page offers nothing that it would be refused. */
export const canWrite = ["write", "admin"].includes(document.body.dataset.role);

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

/** path`/v1/models/${name}` escapes what is put in. */
export function path(texts, ...values) {
  return String.raw(texts, ...values.map((value) => encodeURIComponent(value).replaceAll("%40", "@")));
}

export function withQuery(address, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `${address}?${new URLSearchParams(given)}` : address;
}

export async function get(address, query) {
  for (;;) {
    const response = await fetch(withQuery(address, query)).catch(() => null);
    const away = response === null || [502, 503, 504].includes(response.status);
    document.getElementById("offline").hidden = !away;
    if (!away) return read(response);
    await sleep(2);
  }
}

/** One of a `section`, such as "jobs", or null if there is no such thing, as when it has been deleted. */
export const getIfThere = (section, reference) =>
  get(path`/v1/${section}/${reference}`).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

/** Every item of a short list, following its cursors. */
export async function getAll(address, query) {
  const items = [];
  let after = null;
  do {
    const page = await get(address, { ...query, after });
    items.push(...page.items);
    after = page.next;
  } while (after != null);
  return items;
}

// The idempotency keys of requests whose replies never came, so that trying again does nothing twice.
const unanswered = new Map();

/** `body` goes as JSON, unless it is a file. */
export async function send(method, address, body, query) {
  const target = withQuery(address, query);
  if (body instanceof Blob) return read(await write(target, { method, body }));
  const text = JSON.stringify(body);
  const request = `${method} ${target} ${text}`;
  if (!unanswered.has(request)) unanswered.set(request, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const headers = { "Content-Type": "application/json", "Idempotency-Key": unanswered.get(request) };
  const response = await write(target, { method, headers, body: text });
  if (response.status < 500) unanswered.delete(request);
  return read(response);
}

/**
 * Download a reply of the media `type`, as the file `name` or else the one that it gives, and return its headers. A link
 * could show no refusal. With a `body`, which is a Blob, the request is a POST.
 */
export async function save(address, type, name, body) {
  const response = await write(address, { method: body ? "POST" : "GET", headers: { Accept: type }, body });
  if (!response.ok) return read(response);
  saveBlob(await response.blob(), name ?? response.headers.get("Content-Disposition").match(/filename="(.*)"/)[1]);
  return response.headers;
}

function saveBlob(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** Open another page, or with no `address` this one again. Whoever awaits it stays busy until the visitor comes back. */
export function navigate(address) {
  if (address) location.assign(address);
  else location.reload();
  return new Promise((resolve) => addEventListener("pageshow", resolve, { once: true }));
}

/** Have the service check a key, and keep it in a cookie that goes with every request from then on. */
export async function signIn(key) {
  await read(await write("/sign-in", { method: "POST", headers: { Authorization: `Bearer ${key}` } }));
}

/** Run `step` now, and again after each pause while the tab is visible, until it returns false. */
export async function keepFresh(seconds, step) {
  while ((await step()) !== false) {
    do await sleep(seconds);
    while (document.hidden);
  }
}

function write(address, request) {
  return fetch(address, request).catch(() => {
    throw new ApiError(0, { detail: "The service did not answer. Check that it is running, and try again." });
  });
}

// A page's requests are refused together, and a second navigation would abort the first.
let isLeaving = false;

/** An integer that a double would round, such as a long id, becomes a BigInt, and is written back digit for digit. */
export function parseJson(text) {
  const exact = (_, value, { source } = {}) => (/^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value);
  return JSON.parse(text, /(^|[^.\d])\d{16}/.test(text) ? exact : undefined); // A reviver is slow on a long history.
}
BigInt.prototype.toJSON = function () {
  return JSON.rawJSON(String(this));
};

async function read(response) {
  if (response.status === 401 && new URL(response.url).pathname !== "/sign-in" && !isLeaving) {
    isLeaving = true;
    location.replace(withQuery("/sign-in", { next: location.pathname + location.search }));
  }
  const isJson = response.status !== 204 && response.headers.get("Content-Type")?.includes("json");
  const body = isJson ? parseJson(await response.text()) : {};
  if (!response.ok) throw new ApiError(response.status, body);
  return body;
}
