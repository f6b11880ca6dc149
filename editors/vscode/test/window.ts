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
