package codewave.tasks;

import java.util.List;
import java.util.Locale;

/** The part of docs/background-task.schema.json that is shown. Gson fills it, by these names. */
final class BackgroundTask {
  enum Type { shell, subagent, workflow }

  enum Status { running, completed, failed, killed }

  private static final int TITLE_CHARACTERS = 200;

  String id;
  Type type;
  Status status;
  String description;
  String command;
  long startTime;
  Long endTime;
  Integer exitCode;
  String outputPath;
  List<Integer> ports;
  String waitingFor;
  String reason;
  String machine;
  String machineState;
  String machineNote;

  boolean isWhole() {
    return id != null && type != null && status != null && description != null && outputPath != null
        && ports != null;
  }

  boolean isRunning() {
    return status == Status.running;
  }

  String title() {
    String title = !description.isEmpty() ? description : command != null ? command : id;
    String line = title.replaceAll("[\\s\\p{Cntrl}]+", " ").trim();
    return (machine == null ? "" : "@" + machine + " ") + shortened(line, TITLE_CHARACTERS);
  }

  /** The status, and what holds a running task up. */
  String state() {
    StringBuilder state = new StringBuilder(status.name());
    if (isRunning()) {
      state.append(machineState == null ? "" : ", " + machineState);
      state.append(waitingFor == null ? "" : ", needs " + waitingFor);
      ports.forEach(port -> state.append(" :").append(port));
    }
    return state.toString();
  }

  String duration() {
    long millis = Math.max(0, (endTime == null ? System.currentTimeMillis() : endTime) - startTime);
    long seconds = millis / 1000;
    if (seconds < 60) {
      return seconds < 10 && !isRunning() ? seconds + "." + millis % 1000 / 100 + "s" : seconds + "s";
    }
    return seconds < 3600
        ? String.format(Locale.ROOT, "%dm %02ds", seconds / 60, seconds % 60)
        : String.format(Locale.ROOT, "%dh %02dm", seconds / 3600, seconds / 60 % 60);
  }

  String outcome() {
    return state() + (exitCode == null ? "" : ", exit code " + exitCode);
  }

  static String shortened(String text, int characters) {
    return text.codePointCount(0, text.length()) <= characters
        ? text
        : text.substring(0, text.offsetByCodePoints(0, characters - 1)) + "…";
  }
}
