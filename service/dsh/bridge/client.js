/** dsh loads this plain script in the browser. It only imports the modules in `page/`. */

// @ts-expect-error dsh provides it
window.__ModuleLoader__.load({
  id: "dsh-plugin-picledger",
  factory: (/** @type {(name: string) => any} */ require) => ({
    inject: ["slots", "locale", "remote", "remote.session"],
    /** @param {any} ctx */
    async apply(ctx) {
      const entry = new URL("picledger-bridge/dsh/bridge/page/index.js", document.baseURI);
      try {
        (await import(entry.href)).apply(ctx, require("react"));
      } catch (error) {
        console.warn("picledger: dsh's own cards will stand in", error);
      }
    },
  }),
});
