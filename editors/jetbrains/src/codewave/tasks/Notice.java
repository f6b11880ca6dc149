package codewave.tasks;

/** A notification. IDEs draw those as HTML, so both texts are escaped. */
public final class Notice {
  private static final int CHARACTERS = 600;

  public final Tone tone;
  public final String titleHtml;
  public final String bodyHtml;

  Notice(Tone tone, String title, String body) {
    this.tone = tone;
    titleHtml = escaped(title);
    bodyHtml = escaped(BackgroundTask.shortened(body, CHARACTERS));
  }

  static Notice ofEnd(BackgroundTask task) {
    String reason = task.reason == null ? "" : "\n" + task.reason;
    return new Notice(Tone.of(task), "Task " + task.id + " " + task.outcome(), task.title() + reason);
  }

  private static String escaped(String text) {
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace("\n", "<br>");
  }
}
