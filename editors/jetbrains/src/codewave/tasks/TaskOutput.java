package codewave.tasks;

/** The texts that `codewave tasks show ID --json` prints. `output` is the log's tail. */
final class TaskOutput {
  String stdout = "";
  String stderr = "";
  String output = "";
}
