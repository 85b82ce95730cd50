/** This script puts the server's address, as this browser reaches it, into the first example. */

const library = /** @type {HTMLAnchorElement} */ (document.getElementById("library"));
document.getElementById("base")?.replaceChildren(library.href);
