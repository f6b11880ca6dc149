"""Three conversations on two screens. While one waits for an approval, screens and hosts are killed."""

import contextlib
import signal

import psutil

from tests.benchmarks.stage import SIZE
from tests.soak import checks
from tests.soak.model import RAN
from tests.support.terminal import ENTER, ctrl
from tests.support.waiting import alive, wait_until

_LONGEST_PLAY_SECONDS = 3


class SideBySide:
    """`allowed` says for each question's number whether the person allowed it."""

    def __init__(self, stage, model, person):
        self.allowed, self.kills = {}, 0
        self._stage, self._model, self._person, self._chance = stage, model, person, person.chance
        self._screens, self._sessions = [], []

    def run(self, rounds):
        """Yields the faults."""
        if not rounds:
            return
        with contextlib.ExitStack() as self._stack:
            self._stack.callback(self._stage.end_hosts)
            self._screens = [self._launch() for _ in range(2)]
            self._sessions = [self._greet(screen) for screen in self._screens]
            self._person.command(self._screens[0], "/new")
            self._sessions.append(self._greet(self._screens[0]))
            assert len(set(self._sessions)) == 3, f"three conversations share the logs {self._sessions}"
            for count in range(1, rounds + 1):
                # So that even the shortest run has a question that must outlive a screen.
                yield from self._round(spares_the_question=count % 2)
                if count % 20 == 0:
                    print(f"{count} rounds side by side", flush=True)

    def _round(self, spares_the_question):
        asking, *others = self._chance.sample(self._sessions, 3)
        question, queued = self._raise_question(asking)
        for screen in self._screens:
            screen.forget()
            self._go_to(screen, self._chance.choice(others))
        seconds = self._chance.uniform(0, _LONGEST_PLAY_SECONDS)
        self._person.play(*self._screens, seconds=seconds, switches=False)

        screens = self._chance.sample(self._screens, self._chance.randint(spares_the_question, 2))
        hosts = self._chance.sample(
            others if spares_the_question else self._sessions, self._chance.randint(1, 2)
        )
        for screen in screens:
            self._kill_screen(screen)
        for session in hosts:
            yield from self._kill_host(session)
        if asking in hosts and queued not in checks.unsent_prompts(asking):
            yield f"the queued prompt {queued} was lost with its host"

        for place, screen in enumerate(self._screens):
            if screen in screens:
                self._screens[place] = self._launch("--resume", asking.name)
            else:
                self._person.command(screen, f"/resume {asking.name}")
        if asking in hosts:
            for screen in self._screens:
                self._greet(screen, asking)
        else:
            self._allow_on_both_screens(question, queued)

    def _raise_question(self, session):
        """Gives the numbers of the prompt whose call waits, and of one that is queued behind it."""
        self._go_to(screen := self._chance.choice(self._screens), session)
        question = self._person.submit(screen, "question")
        self.allowed[question] = False
        screen.until(lambda: f"{RAN}{question}." in self._stage.live()[session.name].question, "the question")
        queued = self._person.submit(screen, "greet")
        screen.until(lambda: queued in checks.unsent_prompts(session), "the queued prompt being stored")
        return question, queued

    def _allow_on_both_screens(self, question, queued):
        for screen in self._screens:
            screen.resize(*SIZE)  # Play may have left it too narrow for the question's words.
            screen.sees(f"{RAN}{question}.")
            screen.send("x" + ctrl("c") + ctrl("o"))
            screen.sees("Allow once", "Enter choose", f"{RAN}{question}.")
        self.allowed[question] = True
        for screen in self._screens:
            screen.send(ENTER)
        screen.until(lambda: checks.runs(self._stage.project, question), "the run of the allowed call")
        screen.until(lambda: self._model.asked[queued], "the queued prompt reaching the model")
        for screen in self._screens:
            screen.no_longer_sees("Allow once")

    def _kill_screen(self, screen):
        self.kills += 1
        screen.signal(signal.SIGKILL)
        assert screen.exit_code() == -signal.SIGKILL, f"the app ended by itself\n{screen.text}"
        screen.hang_up()

    def _kill_host(self, session):
        """One that has no screen and no work may have gone already."""
        if not (line := self._stage.live().get(session.name)):
            return
        with contextlib.suppress(psutil.NoSuchProcess):
            host = psutil.Process(line.pid)
            doomed = checks.endless_commands(host.children(recursive=True))
            host.kill()
            self.kills += 1
            wait_until(lambda: not alive(host.pid), "the host's death")
            yield from checks.offered_again(session)
            yield from checks.strays(doomed.copy)

    def _go_to(self, screen, session):
        self._person.command(screen, f"/resume {session.name}")
        self._greet(screen, session)

    def _greet(self, screen, expected=None):
        """Gives the session that the screen shows."""
        self._person.greet(screen)
        number = self._person.prompts
        found = [s for s in self._stage.sessions() if number in checks.logged_prompts(s)]
        assert len(found) == 1 and expected in (None, *found), (
            f"prompt {number} is for {expected}, and went to {found}\n{screen.text}"
        )
        return found[0]

    def _launch(self, *arguments):
        screen = self._stack.enter_context(self._stage.launch(*arguments))
        screen.sees("bypass")  # Until then, Ctrl-C gives the launch up.
        return screen
