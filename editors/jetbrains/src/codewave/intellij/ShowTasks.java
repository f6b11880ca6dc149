package codewave.intellij;

import com.intellij.openapi.actionSystem.AnAction;
import com.intellij.openapi.actionSystem.AnActionEvent;
import com.intellij.openapi.project.DumbAware;
import com.intellij.openapi.project.Project;
import com.intellij.openapi.wm.ToolWindow;
import com.intellij.openapi.wm.ToolWindowManager;

public final class ShowTasks extends AnAction implements DumbAware {
  @Override
  public void actionPerformed(AnActionEvent event) {
    Project project = event.getProject();
    ToolWindow window = project == null ? null : ToolWindowManager.getInstance(project).getToolWindow(ProjectTasks.ID);
    if (window != null) {
      window.activate(null);
    }
  }
}
