package codewave.tasks;

import java.awt.Component;
import java.awt.KeyboardFocusManager;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.Consumer;
import javax.swing.BorderFactory;
import javax.swing.JTable;
import javax.swing.KeyStroke;
import javax.swing.ListSelectionModel;
import javax.swing.table.AbstractTableModel;
import javax.swing.table.DefaultTableCellRenderer;

/** The list: running tasks first, then the newest. The choice stays with its task as rows move. */
final class TaskTable {
  private static final String[] HEADINGS = {"ID", "Type", "Status", "Task", "Time"};
  private static final int[] WIDTHS_IN_LETTERS = {11, 10, 24, 34, 9};
  private static final int STATUS = 2;

  final JTable table = Widgets.named("Tasks", new JTable());
  private final Rows rows = new Rows();
  private final Consumer<BackgroundTask> chosen;
  private List<BackgroundTask> tasks = new ArrayList<>();
  private boolean replacing;

  /** `chosen` hears of each choice, and of the chosen task in each new list. With none, it gets null. */
  TaskTable(Consumer<BackgroundTask> chosen) {
    this.chosen = chosen;
    table.setModel(rows);
    table.setDefaultRenderer(Object.class, new Cell());
    table.setSelectionMode(ListSelectionModel.SINGLE_SELECTION);
    table.setShowGrid(false);
    table.setFillsViewportHeight(true);
    table.setRowHeight(table.getFontMetrics(table.getFont()).getHeight() + 6);
    table.getTableHeader().setReorderingAllowed(false);
    // Tab goes on to the buttons, and not from cell to cell.
    table.setFocusTraversalKeys(KeyboardFocusManager.FORWARD_TRAVERSAL_KEYS, null);
    table.setFocusTraversalKeys(KeyboardFocusManager.BACKWARD_TRAVERSAL_KEYS, null);
    int letter = table.getFontMetrics(table.getFont()).charWidth('0');
    for (int column = 0; column < HEADINGS.length; column++) {
      table.getColumnModel().getColumn(column).setPreferredWidth(WIDTHS_IN_LETTERS[column] * letter);
    }
    table.getSelectionModel().addListSelectionListener(event -> {
      if (!replacing) {
        chosen.accept(choice());
      }
    });
  }

  void onKey(String key, Runnable action) {
    table.registerKeyboardAction(event -> action.run(), KeyStroke.getKeyStroke(key), JTable.WHEN_FOCUSED);
  }

  void show(List<BackgroundTask> listed) {
    BackgroundTask before = choice();
    replacing = true;
    tasks = new ArrayList<>(listed);
    tasks.sort(Comparator.comparing(BackgroundTask::isRunning).thenComparing(task -> task.startTime).reversed());
    rows.fireTableDataChanged();
    for (int row = 0; row < tasks.size(); row++) {
      if (before != null && tasks.get(row).id.equals(before.id)) {
        table.setRowSelectionInterval(row, row);
      }
    }
    replacing = false;
    chosen.accept(choice());
  }

  private BackgroundTask choice() {
    return table.getSelectedRow() < 0 ? null : tasks.get(table.getSelectedRow());
  }

  private final class Rows extends AbstractTableModel {
    @Override
    public int getRowCount() {
      return tasks.size();
    }

    @Override
    public int getColumnCount() {
      return HEADINGS.length;
    }

    @Override
    public String getColumnName(int column) {
      return HEADINGS[column];
    }

    @Override
    public Object getValueAt(int row, int column) {
      BackgroundTask task = tasks.get(row);
      switch (column) {
        case 0: return task.id;
        case 1: return task.type.name();
        case STATUS: return task.state();
        case 3: return task.title();
        default: return task.duration();
      }
    }
  }

  private final class Cell extends DefaultTableCellRenderer {
    Cell() {
      putClientProperty("html.disable", true);
    }

    @Override
    public Component getTableCellRendererComponent(
        JTable table, Object value, boolean selected, boolean focused, int row, int column) {
      super.getTableCellRendererComponent(table, value, selected, false, row, column);
      setBorder(BorderFactory.createEmptyBorder(0, 6, 0, 2));
      setIcon(column == STATUS ? Tone.of(tasks.get(row)) : null);
      return this;
    }
  }
}
