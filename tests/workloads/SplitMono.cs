// SplitMono.exe SECONDS: spends 50, 30 and 20 percent of SECONDS of CPU time in three methods.
using System;
using System.Runtime.InteropServices;

static class Split
{
    const double RoundSeconds = 0.1037;
    const int Steps = 100000;

    [DllImport("libc.so.6")]
    static extern long clock();

    static double CpuSeconds() => clock() / 1e6;

    static int Burn50(double end)
    {
        int sum = 0;
        while (CpuSeconds() < end)
            for (int i = 0; i < Steps; i++) sum = (sum * 31 + i) & 0xffff;
        return sum;
    }

    static int Burn30(double end)
    {
        int sum = 0;
        while (CpuSeconds() < end)
            for (int i = 0; i < Steps; i++) sum = (sum * 33 + i) & 0xffff;
        return sum;
    }

    static int Burn20(double end)
    {
        int sum = 0;
        while (CpuSeconds() < end)
            for (int i = 0; i < Steps; i++) sum = (sum * 37 + i) & 0xffff;
        return sum;
    }

    static void RunRounds(int seconds)
    {
        for (int round = 0; round < seconds / RoundSeconds; round++)
        {
            Burn50(CpuSeconds() + RoundSeconds * 0.5);
            Burn30(CpuSeconds() + RoundSeconds * 0.3);
            Burn20(CpuSeconds() + RoundSeconds * 0.2);
        }
    }

    static void Main(string[] arguments)
    {
        Console.WriteLine("ready");
        RunRounds(int.Parse(arguments[0]));
        Console.WriteLine("done");
    }
}
