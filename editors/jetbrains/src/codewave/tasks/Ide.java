package codewave.tasks;

import java.util.Map;

/** All that the panel needs of the IDE around it. */
public interface Ide {
  /** As the user set it for the whole IDE, or empty. A project must have no say in it. */
  String programPath();

  void setProgramPath(String path);

  /** May wait, so it is never called on the UI thread. */
  Map<String, String> environment();

  /** Says whether the file is there. May wait, so it is never called on the UI thread. */
  boolean openInEditor(String path);

  void announce(Notice notice);
}
