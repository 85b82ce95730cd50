// The 0.2.1rc2 wheel holds this package, but not where dsh's web app looks for it.
const modules = "file:///snapshot/node/node_modules/@deepseek-ai/dsh/node_modules";
const name = "@deepseek-ai/dsh-host-directory-picker";
const url = `${modules}/${name}-browse/node_modules/${name}/lib/index.js`;

require("node:module").registerHooks({
  resolve: (specifier, context, next) =>
    specifier === name ? { url, shortCircuit: true } : next(specifier, context),
});
