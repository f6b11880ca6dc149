<idea-plugin require-restart="true">
  <id>codewave.tasks</id>
  <name>CodeWave Tasks</name>
  <version>0.1.0</version>
  <vendor>CodeWave</vendor>
  <description>Lists, follows and stops the background tasks that CodeWave runs in the project's folder.</description>
  <idea-version since-build="203"/>
  <depends>com.intellij.modules.platform</depends>

  <extensions defaultExtensionNs="com.intellij">
    <toolWindow id="CodeWave Tasks" anchor="bottom" icon="/icons/tasks.svg" factoryClass="codewave.intellij.TasksWindow"/>
    <postStartupActivity implementation="codewave.intellij.FollowOnOpening"/>
    <notificationGroup id="CodeWave Tasks" displayType="BALLOON"/>
  </extensions>

  <actions>
    <action id="CodeWave.Tasks" class="codewave.intellij.ShowTasks" text="CodeWave: /tasks"
            description="Show CodeWave's background tasks">
      <add-to-group group-id="ToolsMenu" anchor="last"/>
      <abbreviation value="/tasks"/>
    </action>
  </actions>
</idea-plugin>
