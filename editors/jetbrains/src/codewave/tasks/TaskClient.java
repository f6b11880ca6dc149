package codewave.tasks;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import com.google.gson.JsonParseException;
import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import javax.swing.SwingUtilities;

/** Runs `codewave tasks` on threads of its own, and answers on the UI thread until it is closed. */
final class TaskClient {
  private static final int PATIENCE_SECONDS = 30;
  private static final Gson GSON = new Gson();

  private final Ide ide;
  private final File folder;
  private final Set<Process> children = ConcurrentHashMap.newKeySet();
  private final ExecutorService threads = Executors.newCachedThreadPool(job -> {
    Thread thread = new Thread(job, "CodeWave tasks");
    thread.setDaemon(true);
    return thread;
  });
  private volatile boolean closed;

  TaskClient(Ide ide, File folder) {
    this.ide = ide;
    this.folder = folder;
  }

  void follow(Consumer<List<BackgroundTask>> listed, Consumer<String> ended) {
    inBackground(() -> {
      Process process = start("tasks", "list", "--json", "--follow");
      Future<String> errors = threads.submit(() -> text(process.getErrorStream()));
      try (BufferedReader lines = reader(process.getInputStream())) {
        for (String line; (line = lines.readLine()) != null; ) {
          List<BackgroundTask> tasks = Arrays.asList(parse(line, BackgroundTask[].class));
          if (!tasks.stream().allMatch(task -> task != null && task.isWhole())) {
            throw unreadable();
          }
          answer(listed, tasks);
        }
        return ("codewave ended with exit code " + exitCode(process) + ".\n" + errors.get()).trim();
      } finally {
        end(process);
      }
    }, ended, ended);
  }

  void show(String id, Consumer<TaskOutput> shown, Consumer<String> failed) {
    inBackground(() -> parse(run("tasks", "show", "--json", "--", id), TaskOutput.class), shown, failed);
  }

  void stop(String id, Consumer<String> stopped, Consumer<String> failed) {
    inBackground(() -> run("tasks", "stop", "--", id), stopped, failed);
  }

  /** Gives a text that changes when the file does. That costs far less than a `show`. */
  void stamp(String path, Consumer<String> stamped) {
    File log = new File(path);
    inBackground(() -> log.length() + " " + log.lastModified(), stamped, stamped);
  }

  void open(String path, Consumer<String> failed) {
    inBackground(() -> ide.openInEditor(path), found -> {
      if (!found) {
        failed.accept("The log " + path + " no longer exists.");
      }
    }, failed);
  }

  void close() {
    closed = true;
    children.forEach(this::end);
    threads.shutdown();
  }

  private String run(String... arguments) throws IOException, InterruptedException, ExecutionException {
    Process process = start(arguments);
    try {
      Future<String> output = threads.submit(() -> text(process.getInputStream()));
      Future<String> errors = threads.submit(() -> text(process.getErrorStream()));
      int code = exitCode(process);
      if (code != 0) {
        String said = errors.get().replaceFirst("^codewave: ", "");
        throw new IOException(said.isEmpty() ? "codewave ended with exit code " + code + ". Try again." : said);
      }
      return output.get();
    } finally {
      end(process);
    }
  }

  private Process start(String... arguments) throws IOException {
    Process process = Program.start(ide, folder, arguments);
    children.add(process);
    if (closed) {
      end(process);
    }
    return process;
  }

  private void end(Process process) {
    children.remove(process);
    process.destroyForcibly();
  }

  private <T> void inBackground(Callable<T> work, Consumer<T> done, Consumer<String> failed) {
    if (closed) {
      return;
    }
    threads.execute(() -> {
      try {
        answer(done, work.call());
      } catch (Exception error) {
        answer(failed, error instanceof IOException ? error.getMessage() : error.toString());
      }
    });
  }

  private <T> void answer(Consumer<T> listener, T value) {
    SwingUtilities.invokeLater(() -> {
      if (!closed) {
        listener.accept(value);
      }
    });
  }

  private static int exitCode(Process process) throws IOException, InterruptedException {
    if (!process.waitFor(PATIENCE_SECONDS, TimeUnit.SECONDS)) {
      throw new IOException("codewave gave no answer in " + PATIENCE_SECONDS + " s. Try again.");
    }
    return process.exitValue();
  }

  private static <T> T parse(String json, Class<T> type) throws IOException {
    try {
      T value = GSON.fromJson(json, type);
      if (value == null) {
        throw unreadable();
      }
      return value;
    } catch (JsonParseException error) {
      throw unreadable();
    }
  }

  private static IOException unreadable() {
    return new IOException("The program's answer cannot be read. Build the plug-in from the same release.");
  }

  private static String text(InputStream stream) {
    try (BufferedReader lines = reader(stream)) {
      return lines.lines().collect(Collectors.joining("\n"));
    } catch (IOException | UncheckedIOException closedByItsEnd) {
      return "";
    }
  }

  private static BufferedReader reader(InputStream stream) {
    return new BufferedReader(new InputStreamReader(stream, UTF_8));
  }
}
