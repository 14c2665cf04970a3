// Requests to the server. Addresses are relative, so each carries the token in the page's own.

const ARRAYS = { uint8: Uint8Array, uint16: Uint16Array, int32: Int32Array, float32: Float32Array };

export const NO_ANSWER = 0; // in place of a status

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** A length, that much JSON, then the arrays that the JSON lists, each padded to 4 bytes. */
function unpacked(buffer) {
  const size = new DataView(buffer).getUint32(0, true);
  const { arrays, ...value } = JSON.parse(
    new TextDecoder().decode(new Uint8Array(buffer, 4, size)),
  );
  let offset = 4 + size;
  for (const [name, type, length] of arrays) {
    value[name] = new ARRAYS[type](buffer, offset, length);
    offset += Math.ceil(value[name].byteLength / 4) * 4;
  }
  return value;
}

async function request(path, options) {
  const response = await fetch(`api/${path}`, options).catch(() => null);
  const body = await response?.arrayBuffer().catch(() => null);
  const gone = !body || response.status === 403; // a later run has another token
  showConnection(gone);
  if (gone) throw new Refusal("The workbench did not answer.", NO_ANSWER);
  const type = response.headers.get("content-type");
  if (type === "application/octet-stream") return unpacked(body);
  const value = type === "application/json" ? JSON.parse(new TextDecoder().decode(body)) : {};
  if (!response.ok) throw new Refusal(value.error ?? "The request failed.", response.status);
  return value;
}

/** Without its server the page can save nothing, so nothing in it may be worked. */
function showConnection(gone) {
  document.getElementById("offline").hidden = !gone;
  document.body.classList.toggle("gone", gone);
  for (const part of document.querySelectorAll("header, main, #job")) part.inert = gone;
}

const query = (values) => (values ? `?${new URLSearchParams(values)}` : "");

export const get = (path, values) => request(path + query(values));
export const put = (path, values, body) => request(path + query(values), { method: "PUT", body });
export const post = (path, value = {}) =>
  request(path, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(value),
  });
