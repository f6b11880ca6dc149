package codewave.tasks;

import java.awt.BorderLayout;
import java.awt.Component;
import java.awt.FlowLayout;
import javax.swing.BorderFactory;
import javax.swing.JButton;
import javax.swing.JComponent;
import javax.swing.JPanel;
import javax.swing.JTextArea;
import javax.swing.UIManager;
import javax.swing.text.DefaultCaret;

/** A label draws text that begins with "<html>" as HTML, so text from outside goes into text areas. */
final class Widgets {
  private Widgets() {}

  static JTextArea textArea(String name) {
    JTextArea area = named(name, new JTextArea());
    area.setEditable(false);
    area.setBorder(BorderFactory.createEmptyBorder(4, 8, 4, 8));
    ((DefaultCaret) area.getCaret()).setUpdatePolicy(DefaultCaret.NEVER_UPDATE);
    return area;
  }

  static JTextArea paragraph(String name) {
    JTextArea area = textArea(name);
    area.setLineWrap(true);
    area.setWrapStyleWord(true);
    area.setOpaque(false);
    area.setFont(UIManager.getFont("Label.font"));
    return area;
  }

  /** Leaves the same text alone, and with it what the user has selected. */
  static void setText(JTextArea area, String text) {
    if (!area.getText().equals(text)) {
      area.setText(text);
    }
  }

  static JButton button(String label, Runnable action) {
    JButton button = named(label, new JButton(label));
    button.addActionListener(event -> action.run());
    return button;
  }

  static JPanel row(Component... parts) {
    JPanel row = new JPanel(new FlowLayout(FlowLayout.LEADING, 6, 3));
    for (Component part : parts) {
      row.add(part);
    }
    return row;
  }

  static JPanel above(Component top, Component rest) {
    JPanel panel = new JPanel(new BorderLayout());
    panel.add(top, BorderLayout.NORTH);
    panel.add(rest, BorderLayout.CENTER);
    return panel;
  }

  static <T extends JComponent> T named(String name, T component) {
    component.setName(name);
    component.getAccessibleContext().setAccessibleName(name);
    return component;
  }
}
