# split.rb SECONDS: spends 50, 30 and 20 percent of SECONDS of CPU time in three methods. YJIT
# compiles a method when it has been called often, so each call is short.
ROUND_SECONDS = 0.1037
STEPS = 10_000

def cpu_seconds = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)

def burn50
  sum = i = 0
  sum = (sum * 31 + i) & 0xffff while (i += 1) < STEPS
end

def burn30
  sum = i = 0
  sum = (sum * 33 + i) & 0xffff while (i += 1) < STEPS
end

def burn20
  sum = i = 0
  sum = (sum * 37 + i) & 0xffff while (i += 1) < STEPS
end

def run_round
  start = cpu_seconds
  burn50 while cpu_seconds < start + ROUND_SECONDS * 0.5
  burn30 while cpu_seconds < start + ROUND_SECONDS * 0.8
  burn20 while cpu_seconds < start + ROUND_SECONDS
end

puts "ready"
$stdout.flush
(Float(ARGV[0]) / ROUND_SECONDS).ceil.times { run_round }
puts "done"
