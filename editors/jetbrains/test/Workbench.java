import static org.mockito.ArgumentMatchers.any;
import static org.mockito.ArgumentMatchers.anyBoolean;
import static org.mockito.ArgumentMatchers.anyString;
import static org.mockito.Mockito.doAnswer;
import static org.mockito.Mockito.mock;
import static org.mockito.Mockito.when;

import com.intellij.ide.util.PropertiesComponent;
import com.intellij.mock.MockApplication;
import com.intellij.mock.MockProject;
import com.intellij.notification.Notification;
import com.intellij.notification.Notifications;
import com.intellij.openapi.Disposable;
import com.intellij.openapi.actionSystem.AnAction;
import com.intellij.openapi.actionSystem.AnActionEvent;
import com.intellij.openapi.application.ApplicationManager;
import com.intellij.openapi.extensions.Extensions;
import com.intellij.openapi.fileEditor.FileEditorManager;
import com.intellij.openapi.startup.StartupActivity;
import com.intellij.openapi.util.Condition;
import com.intellij.openapi.util.Disposer;
import com.intellij.openapi.vfs.LocalFileSystem;
import com.intellij.openapi.vfs.VirtualFile;
import com.intellij.openapi.vfs.VirtualFileManager;
import com.intellij.openapi.vfs.local.CoreLocalFileSystem;
import com.intellij.openapi.wm.ToolWindow;
import com.intellij.openapi.wm.ToolWindowFactory;
import com.intellij.openapi.wm.ToolWindowManager;
import com.intellij.ui.content.Content;
import com.intellij.ui.content.ContentFactory;
import com.intellij.ui.content.ContentManager;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import javax.swing.JComponent;
import javax.swing.JFrame;
import javax.swing.SwingUtilities;
import javax.xml.parsers.DocumentBuilderFactory;
import org.w3c.dom.Document;
import org.w3c.dom.Element;

/**
 * Stands in for an IDE, and loads the plug-in by its plugin.xml. Notifications, the message bus and disposal
 * are the platform's own. The managers of windows, editors and settings are mocks.
 */
final class Workbench {
  final JFrame frame = new JFrame("CodeWave Tasks");
  final List<Notification> notifications = new ArrayList<>();
  final List<String> opened = new ArrayList<>();
  final Map<String, String> settings = new ConcurrentHashMap<>();
  private final Document descriptor;
  private final MockProject project;

  Workbench(String folder) throws Exception {
    descriptor = DocumentBuilderFactory.newInstance().newDocumentBuilder()
        .parse(Workbench.class.getResourceAsStream("/META-INF/plugin.xml"));
    Disposable root = Disposer.newDisposable();
    MockApplication application = new MockApplication(root) {
      @Override
      public void invokeLater(Runnable action, Condition expired) {
        SwingUtilities.invokeLater(action);
      }
    };
    ApplicationManager.setApplication(application, root);
    Extensions.registerAreaClass("IDEA_PROJECT", null);
    project = new MockProject(application.getPicoContainer(), root) {
      @Override
      public String getBasePath() {
        return folder;
      }
    };
    application.registerService(PropertiesComponent.class, properties());
    application.addComponent(VirtualFileManager.class, files());
    project.addComponent(FileEditorManager.class, editors());
    project.addComponent(ToolWindowManager.class, windows());
    Notifications listener = mock(Notifications.class);
    doAnswer(call -> notifications.add(call.getArgument(0))).when(listener).notify(any());
    project.getMessageBus().connect().subscribe(Notifications.TOPIC, listener);
    ((StartupActivity) create("postStartupActivity", "implementation")).runActivity(project);
  }

  void runAction() throws Exception {
    AnActionEvent event = mock(AnActionEvent.class);
    when(event.getProject()).thenReturn(project);
    ((AnAction) create("action", "class")).actionPerformed(event);
  }

  void closeProject() {
    Disposer.dispose(project);
  }

  String declared(String tag, String attribute) {
    return ((Element) descriptor.getElementsByTagName(tag).item(0)).getAttribute(attribute);
  }

  private Object create(String tag, String attribute) throws Exception {
    return Class.forName(declared(tag, attribute)).getConstructor().newInstance();
  }

  private PropertiesComponent properties() {
    PropertiesComponent properties = mock(PropertiesComponent.class);
    when(properties.getValue(anyString(), anyString()))
        .then(call -> settings.getOrDefault(call.<String>getArgument(0), call.getArgument(1)));
    doAnswer(call -> settings.put(call.getArgument(0), call.getArgument(1)))
        .when(properties).setValue(anyString(), anyString());
    return properties;
  }

  private VirtualFileManager files() {
    LocalFileSystem disk = mock(LocalFileSystem.class);
    when(disk.refreshAndFindFileByPath(anyString())).then(call -> {
      if (SwingUtilities.isEventDispatchThread()) {
        throw new AssertionError("The disk was read on the UI thread.");
      }
      return new CoreLocalFileSystem().findFileByPath(call.getArgument(0));
    });
    VirtualFileManager files = mock(VirtualFileManager.class);
    when(files.getFileSystem("file")).thenReturn(disk);
    return files;
  }

  private FileEditorManager editors() {
    FileEditorManager editors = mock(FileEditorManager.class);
    when(editors.openFile(any(), anyBoolean())).then(call -> {
      opened.add(call.<VirtualFile>getArgument(0).getPath());
      return null;
    });
    return editors;
  }

  private ToolWindowManager windows() {
    Content content = mock(Content.class);
    ContentFactory factory = mock(ContentFactory.class);
    when(factory.createContent(any(), any(), anyBoolean())).then(call -> {
      when(content.getComponent()).thenReturn(call.<JComponent>getArgument(0));
      return content;
    });
    ContentManager contents = mock(ContentManager.class);
    when(contents.getFactory()).thenReturn(factory);
    doAnswer(call -> frame.add(call.<Content>getArgument(0).getComponent())).when(contents).addContent(any());
    ToolWindow window = mock(ToolWindow.class);
    when(window.getContentManager()).thenReturn(contents);
    doAnswer(call -> {
      ((ToolWindowFactory) create("toolWindow", "factoryClass")).createToolWindowContent(project, window);
      frame.setSize(1280, 400);
      frame.setVisible(true);
      return null;
    }).when(window).activate(any());
    ToolWindowManager windows = mock(ToolWindowManager.class);
    when(windows.getToolWindow(declared("toolWindow", "id"))).thenReturn(window);
    return windows;
  }
}
