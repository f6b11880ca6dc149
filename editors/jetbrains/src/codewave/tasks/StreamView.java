package codewave.tasks;

import java.awt.Font;
import javax.swing.BorderFactory;
import javax.swing.JLabel;
import javax.swing.JPanel;
import javax.swing.JScrollBar;
import javax.swing.JScrollPane;
import javax.swing.JTextArea;
import javax.swing.SwingUtilities;

/** The last lines of one stream. It keeps to their end, unless the user has scrolled up. */
final class StreamView {
  final JPanel panel;
  private final JTextArea text;
  private final JScrollPane scroller;

  StreamView(String name) {
    text = Widgets.textArea(name);
    text.setFont(new Font(Font.MONOSPACED, Font.PLAIN, text.getFont().getSize()));
    scroller = new JScrollPane(text);
    JLabel heading = new JLabel(name);
    heading.setBorder(BorderFactory.createEmptyBorder(2, 8, 2, 8));
    panel = Widgets.above(heading, scroller);
  }

  void show(String lines) {
    JScrollBar bar = scroller.getVerticalScrollBar();
    boolean atEnd = text.getText().isEmpty() || bar.getValue() + bar.getVisibleAmount() >= bar.getMaximum();
    Widgets.setText(text, lines);
    if (atEnd) {
      SwingUtilities.invokeLater(() -> {
        scroller.validate();
        bar.setValue(bar.getMaximum());
      });
    }
  }
}
