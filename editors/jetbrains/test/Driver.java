import com.google.gson.Gson;
import java.awt.Component;
import java.awt.Container;
import java.awt.Point;
import java.awt.Rectangle;
import java.awt.Robot;
import java.awt.event.InputEvent;
import java.awt.event.KeyEvent;
import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import javax.imageio.ImageIO;
import javax.swing.JButton;
import javax.swing.JComponent;
import javax.swing.JLabel;
import javax.swing.JTable;
import javax.swing.SwingUtilities;
import javax.swing.plaf.basic.BasicHTML;
import javax.swing.text.JTextComponent;

/** Takes an order on each line of stdin, carries it out with the real mouse and keys, and prints what is in view. */
public final class Driver {
  private static Workbench ide;
  private static Robot robot;

  public static void main(String[] arguments) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    });
    robot = new Robot();
    ide = onUiThread(() -> new Workbench(arguments[0]));
    Gson gson = new Gson();
    BufferedReader orders = new BufferedReader(new InputStreamReader(System.in, "UTF-8"));
    for (String line; (line = orders.readLine()) != null; ) {
      String[] order = gson.fromJson(line, String[].class);
      carryOut(order[0], order[order.length - 1]);
      System.out.println(gson.toJson(order[0].equals("fields") ? fields() : onUiThread(Driver::view)));
    }
    System.exit(0);
  }

  private static void carryOut(String verb, String subject) throws Exception {
    switch (verb) {
      case "action" -> {
        onUiThread(() -> { ide.runAction(); return null; });
        robot.waitForIdle();
      }
      case "close" -> SwingUtilities.invokeAndWait(ide::closeProject);
      case "enter" -> SwingUtilities.invokeAndWait(() -> ((JTextComponent) inView().get("Program")).setText(subject));
      case "click" -> {
        robot.waitForIdle();
        Point point = onUiThread(() -> placeOf(subject));
        robot.mouseMove(point.x, point.y);
        robot.mousePress(InputEvent.BUTTON1_DOWN_MASK);
        robot.mouseRelease(InputEvent.BUTTON1_DOWN_MASK);
        robot.waitForIdle();
      }
      case "press" -> {
        int key = KeyEvent.class.getField("VK_" + subject).getInt(null);
        robot.keyPress(key);
        robot.keyRelease(key);
        robot.waitForIdle();
      }
      case "picture" -> {
        robot.waitForIdle();
        ImageIO.write(robot.createScreenCapture(ide.frame.getBounds()), "png", new File(subject));
      }
      default -> { }
    }
  }

  /** Of the component with that name, or else of the row with that id. */
  private static Point placeOf(String name) {
    Component component = inView().getOrDefault(name, inView().get("Tasks"));
    Rectangle area = new Rectangle(component.getSize());
    if (component instanceof JTable table) {
      area = table.getCellRect(rows(table).stream().map(row -> row.get(0)).toList().indexOf(name), 0, true);
    }
    Point point = new Point((int) area.getCenterX(), (int) area.getCenterY());
    SwingUtilities.convertPointToScreen(point, component);
    return point;
  }

  private static Map<String, Object> view() {
    Map<String, Object> view = new HashMap<>();
    inView().forEach((name, component) -> {
      if (component instanceof JTable table) {
        view.put(name, rows(table));
      } else if (component instanceof JTextComponent text) {
        view.put(name, text.getText());
      } else if (component instanceof JButton) {
        view.put(name, component.isEnabled());
      }
    });
    view.put("notifications", ide.notifications.stream().map(each -> List.of(
        each.getGroupId().equals(ide.declared("notificationGroup", "id")) ? each.getType().name() : "undeclared",
        each.getIcon().toString(), each.getTitle(), each.getContent())).toList());
    view.put("opened", List.copyOf(ide.opened));
    view.put("settings", ide.settings);
    return view;
  }

  private static List<List<String>> rows(JTable table) {
    List<List<String>> rows = new ArrayList<>();
    for (int row = 0; row < table.getRowCount(); row++) {
      rows.add(new ArrayList<>());
      for (int column = 0; column < table.getColumnCount(); column++) {
        JLabel cell = (JLabel) table.prepareRenderer(table.getCellRenderer(row, column), row, column);
        rows.get(row).add(cell.getClientProperty(BasicHTML.propertyKey) == null ? cell.getText() : "drawn as HTML");
      }
    }
    return rows;
  }

  private static Map<String, Component> inView() {
    Map<String, Component> found = new HashMap<>();
    collect(ide.frame, found);
    return found;
  }

  private static void collect(Container parent, Map<String, Component> found) {
    for (Component child : parent.getComponents()) {
      if (child.isShowing() && child instanceof JComponent inner) {
        if (child.getName() != null) {
          found.put(child.getName(), child);
        }
        collect(inner, found);
      }
    }
  }

  /** Each field of the plug-in's task: its Java type, or the constants of its enum. */
  private static Map<String, Object> fields() throws Exception {
    Map<String, Object> fields = new HashMap<>();
    for (Field field : Class.forName("codewave.tasks.BackgroundTask").getDeclaredFields()) {
      if (!Modifier.isStatic(field.getModifiers())) {
        Class<?> type = field.getType();
        fields.put(field.getName(),
            type.isEnum() ? type.getEnumConstants() : field.getGenericType().getTypeName().replaceAll("java\\.\\w+\\.", ""));
      }
    }
    return fields;
  }

  private static <T> T onUiThread(Callable<T> work) throws Exception {
    FutureTask<T> job = new FutureTask<>(work);
    SwingUtilities.invokeLater(job);
    return job.get();
  }
}
