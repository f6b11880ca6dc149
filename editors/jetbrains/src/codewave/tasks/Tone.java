package codewave.tasks;

import java.awt.Color;
import java.awt.Component;
import java.awt.Graphics;
import java.awt.Graphics2D;
import java.awt.RenderingHints;
import javax.swing.Icon;

/** A status as a coloured dot, which reads on light and dark themes alike. */
public enum Tone implements Icon {
  BLUE(0x3d8fe0), GREEN(0x3fa34d), RED(0xe0483e), YELLOW(0xe0a800);

  private static final int SIZE = 16;
  private static final int MARGIN = 3;

  private final Color color;

  Tone(int rgb) {
    color = new Color(rgb);
  }

  static Tone of(BackgroundTask task) {
    switch (task.status) {
      case completed: return GREEN;
      case failed: return RED;
      case killed: return YELLOW;
      default: return task.machineState == null && task.waitingFor == null ? BLUE : YELLOW;
    }
  }

  @Override
  public void paintIcon(Component component, Graphics graphics, int x, int y) {
    Graphics2D pen = (Graphics2D) graphics.create();
    pen.setRenderingHint(RenderingHints.KEY_ANTIALIASING, RenderingHints.VALUE_ANTIALIAS_ON);
    pen.setColor(color);
    pen.fillOval(x + MARGIN, y + MARGIN, SIZE - 2 * MARGIN, SIZE - 2 * MARGIN);
    pen.dispose();
  }

  @Override
  public int getIconWidth() {
    return SIZE;
  }

  @Override
  public int getIconHeight() {
    return SIZE;
  }
}
