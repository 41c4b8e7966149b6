package weirstat.bench;

/** What one job needs of a record. Public and mutable, so that Flink uses its fast POJO serializer. */
public final class Click {
  public long time;
  /** The country; empty for the top job, which has no groups. */
  public String group = "";
  /** The user or the page. */
  public String item;
  public long bytes;
}
