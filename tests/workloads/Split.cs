// Spends 50, 30 and 20% of its time in three methods, until its input ends.
//
// With "churn", other threads also keep the collector and the compiler busy: they make, call and
// drop methods. It checks every result, and prints "right" or "wrong" at the end.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;

static class Split
{
    const int Unit = 2370000; // so that each call is several sampling periods long
    static volatile bool stop;
    static volatile bool wrong;

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static ulong Mix(ulong value) => (value ^ value >> 29) * 0x9e3779b97f4a7c15 + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static ulong Burn50(ulong value)
    {
        for (int i = 0; i < 5 * Unit; i++)
            value = Mix(value);
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static ulong Burn30(ulong value)
    {
        for (int i = 0; i < 3 * Unit; i++)
            value = Mix(value);
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static ulong Burn20(ulong value)
    {
        for (int i = 0; i < 2 * Unit; i++)
            value = Mix(value);
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RunRounds()
    {
        ulong first = Burn20(Burn30(Burn50(1)));
        Console.WriteLine("ready");
        while (!stop)
            wrong |= Burn20(Burn30(Burn50(1))) != first;
    }

    static void Churn()
    {
        for (int round = 0; !stop; round++)
        {
            var method = new DynamicMethod("Add" + round, typeof(int), [typeof(int)]);
            ILGenerator code = method.GetILGenerator();
            code.Emit(OpCodes.Ldarg_0);
            code.Emit(OpCodes.Ldc_I4, round);
            code.Emit(OpCodes.Add);
            code.Emit(OpCodes.Ret);
            wrong |= method.CreateDelegate<Func<int, int>>()(7) != round + 7;

            IEnumerable<string> words = Enumerable.Range(0, 1000).Select(n => n.ToString());
            wrong |= words.OrderBy(word => word, StringComparer.Ordinal).Sum(int.Parse) != 499500;
            if (round % 20 == 0)
                GC.Collect();
        }
    }

    static void Main(string[] arguments)
    {
        var threads = new List<Thread> { new(() => { Console.In.ReadToEnd(); stop = true; }) };
        if (arguments.Contains("churn"))
            threads.AddRange([new(Churn), new(Churn)]);
        threads.ForEach(thread => thread.Start());
        RunRounds();
        threads.ForEach(thread => thread.Join());
        Console.WriteLine(wrong ? "wrong" : "right");
    }
}
