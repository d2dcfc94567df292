// HTTP requests. URLs are relative to the page, whose path is the access token.

const FORBIDDEN = 403;
const INSUFFICIENT_STORAGE = 507;
const HMAC = { name: "HMAC", hash: "SHA-256" };

/** An error response. A network failure throws a TypeError instead. */
export class HttpError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const isRetryable = (error) => !(error instanceof HttpError) || [FORBIDDEN, INSUFFICIENT_STORAGE].includes(error.status);

export const formatError = (error) =>
  error instanceof HttpError ? error.message : `The editor has stopped. Start it again with --port ${location.port}`;

let renewalKey = null;

export function setRenewalKey(key) {
  renewalKey = key;
}

/** Switch to the token of a restarted server; see access.py. Returns whether the token changed. */
async function renewToken(nonce, rejectedPath) {
  const encoder = new TextEncoder();
  const key = await crypto.subtle.importKey("raw", encoder.encode(renewalKey), HMAC, false, ["sign"]);
  const signature = new Uint8Array(await crypto.subtle.sign(HMAC, key, encoder.encode(nonce)));
  const path = `/${Array.from(signature, (byte) => byte.toString(16).padStart(2, "0")).join("")}/`;
  history.replaceState(null, "", path + location.hash);
  return path !== rejectedPath;
}

export async function sendRequest(method, path, body, mayRenew = true) {
  const basePath = location.pathname;
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(`api/${path}`, { method, headers, body: JSON.stringify(body) });
  const content = await response.json();
  if (response.ok) return content;
  if (mayRenew && renewalKey && content.nonce && (await renewToken(content.nonce, basePath))) {
    return sendRequest(method, path, body, false);
  }
  throw new HttpError(content.error, response.status);
}

export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
