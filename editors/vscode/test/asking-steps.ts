import assert from "node:assert/strict";
import { type Stage, until } from "./stage";
import type { EditorWindow } from "./window";

export function askingSteps(window: EditorWindow, stage: Stage) {
  const { page, view } = window;
  const mode = view.getByLabel("Permission mode");
  const modeIs = (id: string) => until(`the mode is ${id}`, async () => (await mode.inputValue()) === id);
  const lastResult = async () => (await view.locator(".call").last().textContent()) ?? "";
  const ask = (multiSelect: boolean) => {
    const options = [{ label: "Red", description: "Warm <b>" }, { label: "Green" }, { label: "Blue" }];
    return window.call("AskUserQuestion", {
      questions: [{ question: "Which colour?", options, multiSelect }],
    });
  };
  const repeated = async (word: string) => {
    await window.say(`Repeat ${word}`);
    const reply = view.locator(".reply", { hasText: `Repeat ${word}` });
    await reply.waitFor();
    await window.idle();
    return reply.innerText();
  };

  return {
    async "a denial takes a reason, and a rule can be edited and learned"() {
      await mode.selectOption("default");
      await window.turn(async () => {
        await window.call("Bash", { command: "touch refused" });
        await view.getByLabel("Reason to deny").fill("Use another name");
        await window.photograph("choices");
        await page.keyboard.press("Enter");
      });
      assert.match(await lastResult(), /Use another name/);
      await window.turn(async () => {
        await window.call("Bash", { command: "touch learned" });
        await view.getByLabel("Rule", { exact: true }).fill("Bash(mkdir *)");
        await window.button("Allow for this session").click();
      });
      await window.turn(() => window.call("Bash", { command: "mkdir unasked" }));
      await window.turn(async () => {
        await window.call("Bash", { command: "cp notes.txt copy.txt" });
        await window.button("Always allow").click();
      });
      await window.say("/permissions");
      await window.sees(".note", /Bash\(cp .*Bash\(mkdir \*\).*this session|Bash\(mkdir \*\).*Bash\(cp /s);
    },

    async "a plan offers the modes in which to go on, and auto mode is in the list"() {
      assert.equal(await mode.locator("[value=auto]").innerText(), "Auto");
      await mode.selectOption("plan");
      await window.turn(async () => {
        await window.call("ExitPlanMode", { plan: "1. Read **once**" });
        await window.sees(".question h3", "Accept this plan?");
        await window.photograph("plan");
        await window.button("Accept, and go on in accept-edits mode").click();
      });
      await modeIs("accept-edits");
      await mode.selectOption("bypass");
    },

    async "the model's question takes a choice, several, or typed words"() {
      await window.turn(async () => {
        await ask(false);
        await window.sees(".question h3", "CodeWave asks");
        await window.sees(".question label", "Warm <b>");
        await view.getByLabel("Green").check();
        await window.photograph("question");
        await view.getByLabel("In your own words").fill("Teal");
        assert.ok(!(await view.getByLabel("Green").isChecked()));
        await page.keyboard.press("Enter");
      });
      assert.match(await lastResult(), /Answer: Teal/);
      await window.turn(async () => {
        await ask(true);
        for (const name of [/^Red/, "Blue"]) await view.getByRole("checkbox", { name }).check();
        await window.button("Answer").click();
      });
      assert.match(await lastResult(), /Answer: Red; Blue/);
      await window.turn(async () => {
        await ask(false);
        await window.button("Skip").click();
      });
      assert.doesNotMatch(await lastResult(), /Answer:/);
    },

    async "the prompt carries the active file and the selection, unless they are left out or secret"() {
      stage.write("project/.env", "TOKEN=hush\n");
      await window.openFile("notes.txt");
      await window.sees(".in-view", "notes.txt");
      assert.match(await repeated("open"), /\[Open in the editor: notes\.txt\]/);
      await page.locator(".editor-instance .view-line", { hasText: /^line\s2$/ }).click();
      for (const key of ["Home", "Shift+ArrowDown", "Shift+ArrowDown"]) await page.keyboard.press(key);
      await window.sees(".in-view", "notes.txt:2-3");
      assert.match(await repeated("selected"), /notes\.txt:2-3\]\n2\sline 2\n3\sline 3/);
      await window.photograph("selection");
      await view.locator(".in-view").click();
      await window.sees(".in-view", "left out");
      assert.doesNotMatch(await repeated("without"), /notes\.txt/);
      await view.locator(".in-view").click();
      await window.openFile(".env");
      await page.locator(".editor-instance .view-line", { hasText: "hush" }).click();
      await page.keyboard.press("Control+a");
      await window.sees(".in-view", /\.env:1.*withheld/);
      assert.doesNotMatch(await repeated("secret"), /hush|\.env/);
      await window.command("View: Close All Editors");
      await view.locator(".in-view").waitFor({ state: "hidden" });
    },
  };
}
