package codewave.tasks;

import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Finds and starts `codewave`. It runs in the project's folder, so no relative path may lead to it. */
final class Program {
  private Program() {}

  static Process start(Ide ide, File folder, String... arguments) throws IOException {
    Map<String, String> environment = ide.environment();
    List<String> searched = new ArrayList<>(Arrays.asList(environment.getOrDefault("PATH", "").split(":")));
    searched.removeIf(entry -> !new File(entry).isAbsolute());
    String home = environment.getOrDefault("HOME", System.getProperty("user.home"));
    searched.add(home + "/.local/bin");

    String chosen = ide.programPath();
    List<String> command = new ArrayList<>();
    command.add(find(chosen.startsWith("~/") ? home + chosen.substring(1) : chosen, searched));
    command.addAll(Arrays.asList(arguments));
    ProcessBuilder builder = new ProcessBuilder(command).directory(folder);
    builder.environment().putAll(environment);
    builder.environment().put("PATH", String.join(":", searched));
    Process process = builder.start();
    process.getOutputStream().close();
    return process;
  }

  private static String find(String chosen, List<String> searched) throws IOException {
    if (chosen.isEmpty()) {
      return searched.stream().map(entry -> new File(entry, "codewave")).filter(Program::canRun).findFirst()
          .orElseThrow(() -> new IOException("codewave was not found on the IDE's PATH.")).getPath();
    }
    if (!new File(chosen).isAbsolute()) {
      throw new IOException(chosen + " is not a whole path.");
    }
    if (!canRun(new File(chosen))) {
      throw new IOException("There is no program at " + chosen + ".");
    }
    return chosen;
  }

  private static boolean canRun(File file) {
    return file.isFile() && file.canExecute();
  }
}
