// The editor's window, as a person works it.

import type { FrameLocator, Locator, Page } from "playwright-core";
import { PATIENCE_MS, type Stage, until } from "./stage";

export class EditorWindow {
  readonly view: FrameLocator;
  readonly prompt: Locator;
  readonly dialog: Locator;

  static async open(stage: Stage): Promise<EditorWindow> {
    const page = await stage.browser?.newPage({
      viewport: { width: 1100, height: 760 },
      colorScheme: "dark",
    });
    if (!page) throw new Error("The stage has not started.");
    page.setDefaultTimeout(PATIENCE_MS);
    await page.goto(`${stage.address}?folder=${stage.project}`, { waitUntil: "commit" });
    return new EditorWindow(page);
  }

  private constructor(readonly page: Page) {
    this.view = page.frameLocator("iframe.webview").frameLocator("#active-frame");
    this.prompt = this.view.getByLabel("Prompt");
    this.dialog = this.view.getByRole("dialog");
  }

  async command(name: string): Promise<void> {
    const input = this.page.locator(".quick-input-widget input");
    const row = this.page.locator(".quick-input-list .monaco-list-row", { hasText: name }).first();
    // The palette closes if something that is still loading takes the focus.
    await until(`the palette runs ${name}`, async () => {
      try {
        await this.page.keyboard.press("F1");
        await input.fill(`>${name}`, { timeout: 5000 });
        await row.click({ timeout: 15_000 });
        return true;
      } catch {
        return false;
      }
    });
  }

  async reload(): Promise<void> {
    await this.page.reload({ waitUntil: "commit" });
    await this.view.getByLabel("Permission mode").waitFor();
  }

  async openFile(name: string): Promise<void> {
    await this.page.locator(".activitybar").getByRole("tab", { name: "Explorer" }).click();
    await this.page.getByRole("treeitem", { name, exact: true }).click();
    await this.page.locator(".tab.active", { hasText: name }).waitFor();
    await this.command("CodeWave: Open Chat");
  }

  async resizeSideBar(width: number): Promise<void> {
    const box = await this.page.locator(".part.sidebar").boundingBox();
    if (!box) throw new Error("There is no side bar.");
    await this.page.mouse.move(box.x + box.width, 400);
    await this.page.mouse.down();
    await this.page.mouse.move(box.x + width, 400, { steps: 4 });
    await this.page.mouse.up();
    await until(
      "the view fits",
      async () => Math.abs((await this.prompt.evaluate(() => innerWidth)) - width) < 4,
    );
  }

  /** The texts of those that reach out of the view, or out of their own box. */
  clipped(selector: string): Promise<string[]> {
    return this.view.locator(selector).evaluateAll((nodes) =>
      nodes
        .filter((node) => {
          const edge = (node.closest("[role=option], .card, dialog") ?? document.body).getBoundingClientRect()
            .right;
          return node.getBoundingClientRect().right > edge + 1 || node.scrollWidth > node.clientWidth + 1;
        })
        .map((node) => node.textContent ?? ""),
    );
  }

  async say(text: string): Promise<void> {
    await this.prompt.fill(text);
    await this.prompt.press("Enter");
  }

  /** Has the model call a tool. */
  async call(tool: string, parameters: object): Promise<void> {
    await this.say(`${tool} ${JSON.stringify(parameters)}`);
  }

  /** Waits for the reply that ends a turn, after whatever `start` sets going. */
  async turn(start: () => unknown): Promise<void> {
    const replies = this.view.locator(".reply", { hasText: "Noted." });
    const before = await replies.count();
    await start();
    await replies.nth(before).waitFor();
    await this.idle();
  }

  async idle(): Promise<void> {
    await this.view.locator(".turn").waitFor({ state: "hidden" });
  }

  async sees(selector: string, text: string | RegExp): Promise<void> {
    await this.view.locator(selector, { hasText: text }).last().waitFor();
  }

  async promptHolds(text: string): Promise<void> {
    await until(`the prompt holds ${text}`, async () => (await this.prompt.inputValue()) === text);
  }

  button(name: string): Locator {
    return this.view.getByRole("button", { name, exact: true });
  }

  row(title: string): Locator {
    return this.dialog.getByRole("option").filter({ hasText: title });
  }

  /** Saves a picture in the light and in the dark theme. */
  async photograph(name: string): Promise<void> {
    for (const colorScheme of ["light", "dark"] as const) {
      await this.page.emulateMedia({ colorScheme });
      await this.view.locator(`body.vscode-${colorScheme}`).waitFor();
      await this.page.screenshot({ path: `screenshots/${name}-${colorScheme}.png` });
    }
  }
}
