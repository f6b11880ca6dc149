// Shell commands that the test can steer.

/** Waits for a file in the project. It also ends when the project is gone, so that none outlives the test. */
export function waitFor(file: string): string {
  return `while [ -d .vscode ] && [ ! -e ${file} ]; do sleep 0.2; done`;
}

/** Runs until it is stopped, and leaves its process id in the project as NAME.pid. */
export function endless(name: string): string {
  return `echo $$ > ${name}.pid; ${waitFor("never")}`;
}
