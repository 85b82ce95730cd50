/** Return 32 random bytes in hex. `crypto.randomUUID` would be absent over plain HTTP. */
export function randomHex() {
  const bytes = crypto.getRandomValues(new Uint8Array(32));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
