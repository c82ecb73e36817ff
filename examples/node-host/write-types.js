// Writes the type declarations that jco makes of a component to `generated/`, for `tsc` and editors.

import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { transpile } from "./component.js";

const [component] = process.argv.slice(2);
if (!component) throw new Error("usage: node write-types.js COMPONENT");

const folder = new URL("generated/", import.meta.url);
rmSync(folder, { recursive: true, force: true });
for (const [name, content] of await transpile(component)) {
  if (!name.endsWith(".d.ts")) continue;
  const path = new URL(name, folder);
  mkdirSync(new URL(".", path), { recursive: true });
  writeFileSync(path, content);
}
