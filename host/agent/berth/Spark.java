package berth;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;

/** Calls Spark by reflection, so that one jar serves every version of Spark and Scala. */
final class Spark {
    private Spark() {}

    /** The driver's SparkContext, or null while there is none. */
    static Object context() throws ReflectiveOperationException {
        return orNull(call(singleton("org.apache.spark.SparkContext"), "getActive"));
    }

    static Object singleton(String name) throws ReflectiveOperationException {
        return Class.forName(name + "$").getField("MODULE$").get(null);
    }

    static Object call(Object target, String name, Object... arguments) throws ReflectiveOperationException {
        for (Method method : target.getClass().getMethods()) {
            if (method.getName().equals(name) && takes(method, arguments)) {
                return method.invoke(target, arguments);
            }
        }
        throw new NoSuchMethodException(target.getClass().getName() + "." + name);
    }

    static Object orNull(Object option) throws ReflectiveOperationException {
        return (Boolean) call(option, "isEmpty") ? null : call(option, "get");
    }

    static List<Object> toList(Object collection) throws ReflectiveOperationException {
        List<Object> items = new ArrayList<>();
        for (Object rest = call(collection, "toList"); !(Boolean) call(rest, "isEmpty"); rest = call(rest, "tail")) {
            items.add(call(rest, "head"));
        }
        return items;
    }

    private static boolean takes(Method method, Object[] arguments) {
        Class<?>[] types = method.getParameterTypes();
        boolean takes = types.length == arguments.length;
        for (int at = 0; takes && at < types.length; at++) {
            takes = types[at].isPrimitive() || types[at].isInstance(arguments[at]);
        }
        return takes;
    }
}
