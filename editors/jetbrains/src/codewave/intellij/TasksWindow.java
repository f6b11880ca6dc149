package codewave.intellij;

import codewave.tasks.TasksPanel;
import com.intellij.openapi.project.DumbAware;
import com.intellij.openapi.project.Project;
import com.intellij.openapi.wm.ToolWindow;
import com.intellij.openapi.wm.ToolWindowFactory;
import com.intellij.ui.content.Content;
import com.intellij.ui.content.ContentManager;

public final class TasksWindow implements ToolWindowFactory, DumbAware {
  @Override
  public void createToolWindowContent(Project project, ToolWindow window) {
    TasksPanel panel = ProjectTasks.panelOf(project);
    ContentManager contents = window.getContentManager();
    Content content = contents.getFactory().createContent(panel.component(), "", false);
    content.setPreferredFocusableComponent(panel.focus());
    contents.addContent(content);
  }
}
