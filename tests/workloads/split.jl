# split.jl SECONDS: spends 50, 30 and 20 percent of SECONDS of CPU time in three functions.
const ROUND_SECONDS = 0.1037
const STEPS = 100_000

cpu_seconds() = ccall(:clock, Clong, ()) / 1e6

@noinline function burn50(stop)
    sum = 0
    while cpu_seconds() < stop
        for i in 1:STEPS; sum = (sum * 31 + i) % 65521; end
    end
    sum
end

@noinline function burn30(stop)
    sum = 0
    while cpu_seconds() < stop
        for i in 1:STEPS; sum = (sum * 33 + i) % 65521; end
    end
    sum
end

@noinline function burn20(stop)
    sum = 0
    while cpu_seconds() < stop
        for i in 1:STEPS; sum = (sum * 37 + i) % 65521; end
    end
    sum
end

@noinline function run_rounds(seconds)
    sum = 0
    for _ in 1:ceil(Int, seconds / ROUND_SECONDS)
        sum += burn50(cpu_seconds() + ROUND_SECONDS * 0.5)
        sum += burn30(cpu_seconds() + ROUND_SECONDS * 0.3)
        sum += burn20(cpu_seconds() + ROUND_SECONDS * 0.2)
    end
    sum
end

println("ready")
flush(stdout)
run_rounds(parse(Float64, ARGS[1]))
println("done")
