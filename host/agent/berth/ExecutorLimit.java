package berth;

import static berth.Spark.call;
import static berth.Spark.orNull;
import static berth.Spark.singleton;
import static berth.Spark.toList;

import java.lang.reflect.InvocationTargetException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Holds an application to a number of executors. A standalone Master can only be asked for fewer, and takes none back. */
final class ExecutorLimit {
    static final int NONE = Integer.MAX_VALUE;

    private static final String REASON = "another application needs its share of the cluster";

    /** How long the tasks of an executor that is given up may run on. */
    private static final long GRACE_NANOS = 2_000_000_000L;

    /** When each executor was told to leave. */
    private final Map<Object, Long> leaving = new HashMap<>();

    private Object context;
    private int limit = NONE;
    private int wanted;

    /** With {@code repeats} the Master is told even if nothing has changed, since a recovered one has forgotten. */
    void enforce(int newLimit, boolean repeats) throws ReflectiveOperationException {
        if (newLimit == NONE && limit == NONE && leaving.isEmpty()) {
            return;
        }
        Object active = Spark.context();
        if (active != context) {
            context = active;
            leaving.clear();
        }
        if (context == null) {
            return;
        }
        try {
            int newWanted = wanted();
            if (repeats || newLimit != limit || newWanted != wanted) {
                Object anywhere = call(singleton("scala.collection.immutable.Map"), "empty");
                call(context, "requestTotalExecutors", Math.min(newWanted, newLimit), 0, anywhere);
                limit = newLimit;
                wanted = newWanted;
            }
            shed();
        } catch (InvocationTargetException stoppingOrWithoutMaster) {
            // The next tick tries again.
        }
    }

    /** Dynamic allocation asks the Master itself whenever this changes, so its request is then capped again. */
    private int wanted() throws ReflectiveOperationException {
        Object allocation = orNull(call(context, "executorAllocationManager"));
        if (allocation == null) {
            return NONE;
        }
        synchronized (allocation) {
            return (Integer) call(call(allocation, "numExecutorsTargetPerResourceProfileId"), "apply", 0);
        }
    }

    private void shed() throws ReflectiveOperationException {
        Object backend = call(context, "schedulerBackend");
        List<Object> all = toList(call(backend, "getExecutorIds"));
        leaving.keySet().retainAll(all);
        List<Object> staying = new ArrayList<>();
        for (Object executor : all) {
            if ((Boolean) call(backend, "isExecutorActive", executor)) {
                staying.add(executor);
            }
        }
        if (staying.size() <= limit && leaving.isEmpty()) {
            return;
        }
        if (limit == 0) {
            // No other could take over its blocks. Spark spares one that is busy.
            call(backend, "killExecutors", call(backend, "getExecutorIds"), false, false, false);
            return;
        }
        Map<Object, List<Object>> tasks = tasksByExecutor();
        staying.sort(Comparator.comparingInt(one -> tasks.getOrDefault(one, Collections.emptyList()).size()));
        Object about = singleton("org.apache.spark.scheduler.ExecutorDecommissionInfo");
        for (Object executor : staying.subList(0, Math.max(0, staying.size() - limit))) {
            System.err.println("berth: executor " + executor + " is given up, since " + REASON);
            call(backend, "decommissionExecutor", executor, call(about, "apply", REASON, singleton("scala.None")), false, false);
            leaving.put(executor, System.nanoTime());
        }
        for (Map.Entry<Object, Long> executor : leaving.entrySet()) {
            if (System.nanoTime() - executor.getValue() > GRACE_NANOS) {
                executor.setValue(System.nanoTime());
                // A task that is killed runs again elsewhere, and does not count as failed.
                for (Object task : tasks.getOrDefault(executor.getKey(), Collections.emptyList())) {
                    call(context, "killTaskAttempt", task, true, REASON);
                }
            }
        }
    }

    private Map<Object, List<Object>> tasksByExecutor() throws ReflectiveOperationException {
        Map<Object, List<Object>> tasks = new HashMap<>();
        Object scheduler = call(context, "taskScheduler");
        synchronized (scheduler) {
            for (Object entry : toList(call(scheduler, "taskIdToExecutorId"))) {
                tasks.computeIfAbsent(call(entry, "_2"), executor -> new ArrayList<>()).add(call(entry, "_1"));
            }
        }
        return tasks;
    }
}
