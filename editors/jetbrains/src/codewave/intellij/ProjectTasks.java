package codewave.intellij;

import codewave.tasks.Ide;
import codewave.tasks.Notice;
import codewave.tasks.TasksPanel;
import codewave.tasks.Tone;
import com.intellij.ide.util.PropertiesComponent;
import com.intellij.notification.Notification;
import com.intellij.notification.NotificationType;
import com.intellij.notification.Notifications;
import com.intellij.openapi.application.ApplicationManager;
import com.intellij.openapi.fileEditor.FileEditorManager;
import com.intellij.openapi.project.Project;
import com.intellij.openapi.util.Disposer;
import com.intellij.openapi.util.Key;
import com.intellij.openapi.vfs.LocalFileSystem;
import com.intellij.openapi.vfs.VirtualFile;
import com.intellij.util.EnvironmentUtil;
import java.io.File;
import java.util.Map;

/** Gives each project one panel, which lives until the project closes. */
final class ProjectTasks implements Ide {
  /** The tool window's id and the notification group's, as in plugin.xml. */
  static final String ID = "CodeWave Tasks";

  private static final String PROGRAM = "codewave.program";
  private static final Key<TasksPanel> PANEL = Key.create("codewave.tasks");

  private final Project project;

  private ProjectTasks(Project project) {
    this.project = project;
  }

  static TasksPanel panelOf(Project project) {
    if (project.getUserData(PANEL) == null) {
      TasksPanel panel = new TasksPanel(new ProjectTasks(project), new File(project.getBasePath()));
      project.putUserData(PANEL, panel);
      Disposer.register(project, () -> panel.close());
    }
    return project.getUserData(PANEL);
  }

  static void later(Project project, Runnable action) {
    ApplicationManager.getApplication().invokeLater(action, project.getDisposed());
  }

  @Override
  public String programPath() {
    return PropertiesComponent.getInstance().getValue(PROGRAM, "");
  }

  @Override
  public void setProgramPath(String path) {
    PropertiesComponent.getInstance().setValue(PROGRAM, path);
  }

  @Override
  public Map<String, String> environment() {
    return EnvironmentUtil.getEnvironmentMap();
  }

  @Override
  public boolean openInEditor(String path) {
    VirtualFile file = LocalFileSystem.getInstance().refreshAndFindFileByPath(path);
    if (file != null) {
      file.refresh(false, false);
    }
    if (file == null || !file.isValid()) {
      return false;
    }
    later(project, () -> FileEditorManager.getInstance(project).openFile(file, true));
    return true;
  }

  @Override
  public void announce(Notice notice) {
    NotificationType type = notice.tone == Tone.RED ? NotificationType.ERROR
        : notice.tone == Tone.YELLOW ? NotificationType.WARNING : NotificationType.INFORMATION;
    Notification notification = new Notification(ID, notice.titleHtml, notice.bodyHtml, type);
    notification.setIcon(notice.tone); // The IDE's own icon for information is blue.
    Notifications.Bus.notify(notification, project);
  }
}
