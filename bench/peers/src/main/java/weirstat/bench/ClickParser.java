package weirstat.bench;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.time.Instant;
import java.util.Arrays;

/** Reads a record with Jackson's streaming parser, and decodes only the fields that the job uses. */
final class ClickParser implements Serializable {
  private static final JsonFactory JSON = new JsonFactory();
  private static final int SECOND_LENGTH = "2025-01-01T00:00:00".length();

  private final Run.Job job;
  private final char[] second = new char[SECOND_LENGTH];
  private long secondMillis;

  ClickParser(Run.Job job) {
    this.job = job;
  }

  Click parse(byte[] record) {
    var click = new Click();
    try (JsonParser json = JSON.createParser(record)) {
      json.nextToken();
      for (String name; (name = json.nextFieldName()) != null; ) {
        json.nextToken();
        switch (name) {
          case "time" -> click.time = time(json.getTextCharacters(), json.getTextOffset());
          case "country" -> { if (job != Run.Job.TOP) click.group = json.getText(); }
          case "user" -> { if (job == Run.Job.DISTINCT) click.item = json.getText(); }
          case "page" -> { if (job == Run.Job.TOP) click.item = json.getText(); }
          case "bytes" -> { if (job == Run.Job.WINDOW) click.bytes = json.getLongValue(); }
          default -> json.skipChildren();
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return click;
  }

  /** Instant.parse is slow, so it runs only when the second changes. */
  private long time(char[] text, int from) {
    int dot = from + SECOND_LENGTH;
    if (!Arrays.equals(text, from, dot, second, 0, SECOND_LENGTH)) {
      System.arraycopy(text, from, second, 0, SECOND_LENGTH);
      secondMillis = Instant.parse(new String(second) + "Z").toEpochMilli();
    }
    return secondMillis + (text[dot + 1] - '0') * 100 + (text[dot + 2] - '0') * 10 + (text[dot + 3] - '0');
  }
}
