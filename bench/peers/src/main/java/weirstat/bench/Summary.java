package weirstat.bench;

import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import org.apache.datasketches.common.ArrayOfStringsSerDe;
import org.apache.datasketches.frequencies.ErrorType;
import org.apache.datasketches.frequencies.FrequentItemsSketch;
import org.apache.datasketches.hll.HllSketch;
import org.apache.datasketches.hll.TgtHllType;

/** What a job keeps for one window and group. Serializable for Flink's checkpoints. */
public abstract class Summary implements Serializable {
  abstract Summary add(Click click);

  abstract List<String> rows(long windowStart, String group);

  static Summary of(Run.Job job) {
    return switch (job) {
      case DISTINCT -> new Distinct();
      case WINDOW -> new Totals();
      case TOP -> new Top();
    };
  }

  static final class Distinct extends Summary {
    // 2^16 registers keep within 1% at 95% confidence; a byte each is the fastest layout.
    private transient HllSketch sketch = new HllSketch(16, TgtHllType.HLL_8);

    @Override
    Summary add(Click click) {
      sketch.update(click.item);
      return this;
    }

    @Override
    List<String> rows(long windowStart, String group) {
      return List.of(Run.row(windowStart, group, Math.round(sketch.getEstimate())));
    }

    private void writeObject(ObjectOutputStream out) throws IOException {
      out.writeObject(sketch.toCompactByteArray());
    }

    private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
      sketch = HllSketch.heapify((byte[]) in.readObject());
    }
  }

  static final class Totals extends Summary {
    long count;
    long sum;
    long min = Long.MAX_VALUE;
    long max = Long.MIN_VALUE;

    @Override
    Summary add(Click click) {
      return add(click.bytes);
    }

    Totals add(long bytes) {
      count++;
      sum += bytes;
      min = Math.min(min, bytes);
      max = Math.max(max, bytes);
      return this;
    }

    @Override
    List<String> rows(long windowStart, String group) {
      return List.of(Run.row(windowStart, group, count, sum, min, max));
    }
  }

  static final class Top extends Summary {
    // The error is at most 3.5 / size of the total: about 0.0001.
    private transient FrequentItemsSketch<String> sketch = new FrequentItemsSketch<>(1 << 15);

    @Override
    Summary add(Click click) {
      sketch.update(click.item);
      return this;
    }

    @Override
    List<String> rows(long windowStart, String group) {
      return Arrays.stream(sketch.getFrequentItems(ErrorType.NO_FALSE_NEGATIVES))
          .limit(Run.TOP)
          .map(item -> Run.row(windowStart, item.getItem(), item.getEstimate()))
          .toList();
    }

    private void writeObject(ObjectOutputStream out) throws IOException {
      out.writeObject(sketch.toByteArray(new ArrayOfStringsSerDe()));
    }

    private void readObject(ObjectInputStream in) throws IOException, ClassNotFoundException {
      sketch = FrequentItemsSketch.getInstance(MemorySegment.ofArray((byte[]) in.readObject()), new ArrayOfStringsSerDe());
    }
  }
}
