package codewave.tasks;

import java.awt.BorderLayout;
import java.awt.CardLayout;
import java.awt.Dimension;
import java.awt.event.HierarchyEvent;
import java.io.File;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import javax.swing.JComponent;
import javax.swing.JLabel;
import javax.swing.JPanel;
import javax.swing.JScrollPane;
import javax.swing.JSplitPane;
import javax.swing.JTextArea;
import javax.swing.JTextField;
import javax.swing.Timer;

/** One folder's tasks. It announces their ends even while it is out of view. Use it on the UI thread. */
public final class TasksPanel {
  private static final int PROBLEM_CHARACTERS = 2000;
  private static final String REMEDY = "Install or update CodeWave, or enter the path that "
      + "\"command -v codewave\" prints in a terminal. Then press Connect.";

  private final Ide ide;
  private final File folder;
  private final JPanel panel = new JPanel(new BorderLayout());
  private final CardLayout cards = new CardLayout();
  private final JPanel body = new JPanel(cards);
  private final JTextArea message = Widgets.paragraph("Message");
  private final JTextField program = Widgets.named("Program", new JTextField(40));
  private final JPanel programRow =
      Widgets.row(new JLabel("Path of codewave:"), program, Widgets.button("Connect", this::connectAsEntered));
  private final JLabel count = Widgets.named("Count", new JLabel());
  private final TaskDetail detail = new TaskDetail();
  private final TaskTable list = new TaskTable(detail::show);
  private final Timer clock = new Timer(1000, event -> tick());
  private final long openedAt = System.currentTimeMillis();
  private volatile TaskClient client;
  private boolean isConnected;
  // The last list. Null before the first, whose ends are old news.
  private List<BackgroundTask> known;

  public TasksPanel(Ide ide, File folder) {
    this.ide = ide;
    this.folder = folder;
    JScrollPane left = new JScrollPane(list.table);
    for (JComponent half : new JComponent[] {left, detail.panel}) {
      half.setMinimumSize(new Dimension(0, 0));
      half.setPreferredSize(new Dimension(1, 1));
    }
    JSplitPane split = new JSplitPane(JSplitPane.HORIZONTAL_SPLIT, true, left, detail.panel);
    split.setResizeWeight(0.5);
    split.setBorder(null);
    body.add(message, "message");
    body.add(split, "tasks");
    JPanel footer = new JPanel(new BorderLayout());
    footer.add(Widgets.row(Widgets.button("Program…", () -> offerProgram(!programRow.isVisible()))),
        BorderLayout.EAST);
    footer.add(count, BorderLayout.CENTER);
    count.setBorder(message.getBorder());
    panel.add(programRow, BorderLayout.NORTH);
    panel.add(body, BorderLayout.CENTER);
    panel.add(footer, BorderLayout.SOUTH);

    program.addActionListener(event -> connectAsEntered());
    list.onKey("ENTER", detail::openLog);
    list.onKey("DELETE", detail::stop);
    panel.addHierarchyListener(event -> {
      if ((event.getChangeFlags() & HierarchyEvent.SHOWING_CHANGED) == 0) {
        return;
      }
      if (panel.isShowing()) {
        clock.start();
      } else {
        clock.stop();
      }
    });
    connect();
  }

  public JComponent component() {
    return panel;
  }

  public JComponent focus() {
    return list.table;
  }

  /** Ends every process that it started. Any thread may call it. */
  public void close() {
    clock.stop();
    client.close();
  }

  private void connectAsEntered() {
    ide.setProgramPath(program.getText().trim());
    client.close();
    connect();
  }

  private void connect() {
    isConnected = false;
    client = new TaskClient(ide, folder);
    detail.use(client);
    offerProgram(false);
    say("Asking codewave…");
    client.follow(this::listed, this::lost);
  }

  private void listed(List<BackgroundTask> tasks) {
    isConnected = true;
    if (known != null) {
      Set<String> ended =
          known.stream().filter(task -> !task.isRunning()).map(task -> task.id).collect(Collectors.toSet());
      tasks.stream()
          .filter(task -> !task.isRunning() && !ended.contains(task.id))
          .filter(task -> task.endTime == null || task.endTime >= openedAt || wasListed(task))
          .forEach(task -> ide.announce(Notice.ofEnd(task)));
    }
    known = tasks;
    if (tasks.isEmpty()) {
      say("No background tasks in " + folder + ".");
      return;
    }
    list.show(tasks);
    long running = tasks.stream().filter(BackgroundTask::isRunning).count();
    count.setText(running + " running, " + (tasks.size() - running) + " ended");
    cards.show(body, "tasks");
  }

  /** Another machine's task may be heard of long after its end. */
  private boolean wasListed(BackgroundTask task) {
    return known.stream().anyMatch(earlier -> earlier.id.equals(task.id));
  }

  private void lost(String problem) {
    if (isConnected) {
      ide.announce(new Notice(Tone.RED, "CodeWave's tasks are no longer followed",
          "Open CodeWave Tasks and press Connect.\n" + problem));
    }
    isConnected = false;
    say(BackgroundTask.shortened(problem, PROBLEM_CHARACTERS) + "\n\n" + REMEDY);
    offerProgram(true);
  }

  private void say(String text) {
    list.show(Collections.emptyList());
    count.setText("");
    message.setText(text);
    cards.show(body, "message");
  }

  private void offerProgram(boolean offered) {
    program.setText(ide.programPath());
    programRow.setVisible(offered);
  }

  private void tick() {
    list.table.repaint();
    detail.refresh();
  }
}
