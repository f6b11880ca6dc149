package codewave.tasks;

import java.awt.BorderLayout;
import java.awt.GridLayout;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.swing.JButton;
import javax.swing.JPanel;
import javax.swing.JTextArea;
import javax.swing.JTextField;

/** The chosen task: its facts, its last output, and the buttons that act on it. */
final class TaskDetail {
  // A full disk leaves the log as it is while the output goes on.
  private static final int TICKS_WITHOUT_ASKING = 10;
  private static final int COMMAND_CHARACTERS = 200;
  private static final String STOPPING = "Stopping…";

  final JPanel panel;
  private final JTextArea facts = Widgets.paragraph("Facts");
  private final JTextField log = Widgets.named("Log", new JTextField());
  private final JButton stop = Widgets.button("Stop", this::stop);
  private final JButton open = Widgets.button("Open log", this::openLog);
  private final JPanel streams = new JPanel(new GridLayout(1, 0, 4, 0));
  private final StreamView stdout = new StreamView("stdout");
  private final StreamView stderr = new StreamView("stderr");
  private final StreamView output = new StreamView("output");
  // By task id: how a stop is going, while the task runs.
  private final Map<String, String> stops = new HashMap<>();
  private TaskClient client;
  private BackgroundTask task;
  private Reading reading;

  /** One task's output in one status. A late answer for an earlier reading is dropped. */
  private static final class Reading {
    String stamp;
    String problem;
    int quietTicks;
    boolean asking;
    boolean isFinal;
  }

  TaskDetail() {
    log.setEditable(false);
    JPanel actions = new JPanel(new BorderLayout());
    actions.add(Widgets.row(stop, open), BorderLayout.WEST);
    actions.add(log, BorderLayout.CENTER);
    panel = Widgets.above(Widgets.above(actions, facts), streams);
    describe();
  }

  void use(TaskClient connected) {
    client = connected;
    stops.clear();
    show(null);
  }

  void show(BackgroundTask chosen) {
    boolean isOther = task == null || chosen == null || !task.id.equals(chosen.id);
    if (isOther || task.status != chosen.status) {
      reading = new Reading();
    }
    task = chosen;
    if (isOther) {
      print(new TaskOutput());
    }
    describe();
    if (task != null && reading.stamp == null) {
      refresh();
    }
  }

  /** Call it once a second while the panel is in view. */
  void refresh() {
    describe();
    if (task == null || reading.asking || reading.isFinal) {
      return;
    }
    Reading mine = reading;
    BackgroundTask asked = task;
    mine.asking = true;
    client.stamp(asked.outputPath, stamp -> {
      if (mine != reading || stamp.equals(mine.stamp) && ++mine.quietTicks < TICKS_WITHOUT_ASKING) {
        mine.asking = false;
        return;
      }
      mine.stamp = stamp;
      mine.quietTicks = 0;
      client.show(asked.id, answer -> {
        mine.isFinal = !asked.isRunning();
        if (mine == reading) {
          print(answer);
        }
        settle(mine, null);
      }, problem -> settle(mine, problem));
    });
  }

  void stop() {
    if (!stop.isEnabled()) {
      return;
    }
    String id = task.id;
    stops.put(id, STOPPING);
    describe();
    // On another machine a stop may be pending, and the answer then says why.
    client.stop(id, said -> noteStop(id, null), said -> noteStop(id, said));
  }

  void openLog() {
    if (task != null) {
      Reading mine = reading;
      client.open(task.outputPath, problem -> {
        mine.problem = problem;
        describe();
      });
    }
  }

  private void noteStop(String id, String note) {
    stops.compute(id, (key, old) -> note);
    describe();
  }

  private void settle(Reading answered, String problem) {
    answered.asking = false;
    answered.problem = problem;
    describe();
  }

  private void describe() {
    stop.setEnabled(task != null && task.isRunning() && !STOPPING.equals(stops.get(task.id)));
    open.setEnabled(task != null);
    String path = task == null ? "" : task.outputPath;
    if (!log.getText().equals(path)) {
      log.setText(path);
    }
    Widgets.setText(facts, task == null ? "Choose a task to see its output." : factsOfTask());
  }

  private String factsOfTask() {
    String stopNote = task.isRunning() ? stops.get(task.id) : null;
    boolean isNoteNew = task.machineNote != null && (stopNote == null || !stopNote.contains(task.machineNote));
    return Stream.of(
            task.id + (task.machine == null ? "" : " on " + task.machine) + ": " + task.outcome(),
            task.command == null ? task.title() : "$ " + brief(task.command),
            task.reason,
            task.isRunning() && isNoteNew ? task.machineNote : null,
            stopNote,
            reading.problem)
        .filter(Objects::nonNull)
        .collect(Collectors.joining("\n"));
  }

  private static String brief(String command) {
    return BackgroundTask.shortened(command.trim().replaceAll("\\s*\n\\s*", " ⏎ "), COMMAND_CHARACTERS);
  }

  private void print(TaskOutput answer) {
    // A lost command has only its log.
    boolean hasStreams = task != null && task.type == BackgroundTask.Type.shell
        && (answer.output.isEmpty() || !answer.stdout.isEmpty() || !answer.stderr.isEmpty());
    int count = task == null ? 0 : hasStreams ? 2 : 1;
    if (streams.getComponentCount() != count) {
      streams.removeAll();
      if (hasStreams) {
        streams.add(stdout.panel);
        streams.add(stderr.panel);
      } else if (task != null) {
        streams.add(output.panel);
      }
      streams.revalidate();
      streams.repaint();
    }
    stdout.show(answer.stdout);
    stderr.show(answer.stderr);
    output.show(answer.output);
  }
}
