// The other side of the tests against npm's `web-bot-auth`.
//
//   node peer.mjs verify JWK URL HEADERS   exits 0 if the request verifies
//   node peer.mjs sign URL AGENT           prints a new public key, and the headers that it signed
import { argv, stdout } from "node:process";
import { signatureHeaders, verify } from "web-bot-auth";
import { signerFromJWK, verifierFromJWK } from "web-bot-auth/crypto";

/** @type {(jwk: string, url: string, headers: string) => Promise<void>} */
async function check(jwk, url, headers) {
  await verify(new Request(url, { headers: JSON.parse(headers) }), await verifierFromJWK(JSON.parse(jwk)));
}

/** @type {(url: string, agent: string) => Promise<void>} */
async function sign(url, agent) {
  const pair = /** @type {CryptoKeyPair} */ (await crypto.subtle.generateKey("Ed25519", true, ["sign", "verify"]));
  const { kty, crv, x, d } = await crypto.subtle.exportKey("jwk", pair.privateKey);
  const headers = { "Signature-Agent": `"${agent}"` };
  const times = { created: new Date(), expires: new Date(Date.now() + 60_000) };
  const signed = await signatureHeaders(new Request(url, { headers }), await signerFromJWK({ kty, crv, x, d }), times);
  stdout.write(JSON.stringify({ key: { kty, crv, x }, headers: { ...headers, ...signed } }));
}

const [mode, first, second, third] = argv.slice(2);
await (mode === "sign" ? sign(first, second) : check(first, second, third));
