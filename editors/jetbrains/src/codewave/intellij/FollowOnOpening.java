package codewave.intellij;

import com.intellij.openapi.project.DumbAware;
import com.intellij.openapi.project.Project;
import com.intellij.openapi.startup.StartupActivity;

/** A tool window is made when it is first opened, and ends must be announced before that. */
public final class FollowOnOpening implements StartupActivity, DumbAware {
  @Override
  public void runActivity(Project project) {
    ProjectTasks.later(project, () -> ProjectTasks.panelOf(project));
  }
}
